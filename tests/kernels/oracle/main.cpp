// Usage: oracle DEFINITION CASES LIBRARY SYMBOL...
// Tries each symbol in a process of its own, and prints `symbol <tab> finding <tab> the smallest case that shows it`.
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "oracle.h"

// Room for one tensor, between two wide stretches that cannot be touched. AddressSanitizer cannot see SVE's loads.
class Fenced {
  public:
    Fenced() {
        void* all = mmap(nullptr, ROOM + 2 * FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        start = static_cast<char*>(all) + FENCE;
        if (all == MAP_FAILED || mprotect(start, ROOM, PROT_READ | PROT_WRITE) != 0) std::abort();
    }

    char* place(size_t bytes, bool at_end) const { return at_end ? start + ROOM - bytes : start; }

  private:
    static constexpr size_t ROOM = 4 << 20, FENCE = 16 << 20;
    char* start;
};

// Shared with the parent, which reads it when the child has ended, however it did.
struct Progress {
    const Case* current;
    int sve_bits;
    bool is_wrong;
    bool is_undefined;
    bool is_finished;
};

static Progress* progress;
static Fenced rooms[8];

// The sanitizers call these, and then let the kernel go on.
extern "C" void __asan_on_error() { progress->is_undefined = true; }
extern "C" void __ubsan_on_report() { progress->is_undefined = true; }

static double parameter(const char*, double) { return progress->current->input_scale; }

static bool is_right(void* entry, const Case& call, bool at_end) {
    size_t output_bytes = call.expected.size() * (call.has_int8_output ? 1 : sizeof(float));
    char* output = rooms[0].place(output_bytes, at_end);
    std::memset(output, at_end ? 0xff : 0x55, output_bytes);

    std::vector<intptr_t> words;
    for (size_t i = 0; i < call.inputs.size(); i++) {
        char* input = rooms[i + 1].place(call.inputs[i].size(), at_end);
        std::memcpy(input, call.inputs[i].data(), call.inputs[i].size());
        words.push_back(intptr_t(input));
    }
    words.insert(words.begin() + 1, intptr_t(output));
    words.insert(words.end(), call.sizes.begin(), call.sizes.end());
    words.push_back(intptr_t(parameter));
    words.resize(11);

    // On Linux every argument takes one word on both architectures, and a callee ignores spare ones.
    auto kernel = reinterpret_cast<int (*)(...)>(entry);
    const intptr_t* w = words.data();
    if (kernel(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10]) != 0) return false;
    for (size_t i = 0; i < call.expected.size(); i++) {
        double got = call.has_int8_output ? reinterpret_cast<int8_t*>(output)[i] : reinterpret_cast<float*>(output)[i];
        if (!(std::fabs(got - call.expected[i]) <= call.allowed_error[i])) return false;
    }
    return true;
}

#ifdef __aarch64__
constexpr int SVE_BITS[] = {128, 256, 512};
constexpr int SECONDS_FOR_A_CALL = 2;
#else
constexpr int SVE_BITS[] = {0};
constexpr int SECONDS_FOR_A_CALL = 1;
#endif

static void try_cases(void* entry, const std::vector<Case>& cases) {
    for (const Case& call : cases) {
        for (int bits : SVE_BITS) {
            if (bits != 0 && prctl(PR_SVE_SET_VL, bits / 8) != bits / 8) std::abort();
            progress->current = &call;
            progress->sve_bits = bits;
            // CPU time, so that a busy machine makes no kernel hang.
            itimerval limit = {{0, 0}, {SECONDS_FOR_A_CALL, 0}};
            setitimer(ITIMER_PROF, &limit, nullptr);
            progress->is_wrong = !is_right(entry, call, true) || !is_right(entry, call, false);
            if (progress->is_wrong) return;
        }
    }
    progress->is_finished = true;
}

static const char* finding(int status) {
    if (progress->is_finished) return progress->is_undefined ? "undefined" : "right";
    if (progress->is_wrong) return "wrong";
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF) return "hangs";
    // A kernel that overruns its own scratch may crash only because of how the sanitizer lays it out.
    return progress->is_undefined ? "undefined" : "crashes";
}

int main(int count, char** arguments) {
    Definitions definitions = matrix_definitions();
    definitions.merge(window_definitions());
    definitions.merge(row_definitions());
    std::vector<Case> cases = draw_cases(definitions.at(arguments[1]), std::stoi(arguments[2]));
    void* library = dlopen(arguments[3], RTLD_NOW);
    void* shared = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    progress = static_cast<Progress*>(shared);

    for (int i = 4; i < count; i++) {
        void* entry = library ? dlsym(library, arguments[i]) : nullptr;
        if (!entry) {
            std::fprintf(stderr, "%s\n", dlerror());
            return 2;
        }
        *progress = {};
        pid_t child = fork();
        if (child == 0) {
            try_cases(entry, cases);
            _exit(0);
        }
        int status;
        if (child < 0 || waitpid(child, &status, 0) < 0) return 2;
        std::printf("%s\t%s\t%s", arguments[i], finding(status), progress->current->description.c_str());
        if (progress->sve_bits != 0) std::printf(" at %d bits", progress->sve_bits);
        std::printf("\n");
        std::fflush(stdout);
    }
}
