// ncnn sizes its tiles by the L2 cache. Under an emulator it would find the host's, so estimates would
// differ from machine to machine: there it is told Graviton3's. The build renames ncnn's own function.
#include <stdlib.h>

namespace ncnn {

int detected_level2_cache_size();

int get_cpu_level2_cache_size()
{
    static const int size = getenv("LANEBENCH_SIMULATOR") ? 1 << 20 : detected_level2_cache_size();
    return size;
}

} // namespace ncnn
