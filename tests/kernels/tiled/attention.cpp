// definition: causal_attention
// An online softmax over tiles of 64 keys, for 4 queries at a time.
#include "common.h"

constexpr int QUERIES = 4, KEYS = 64;
constexpr float LOWEST = -__builtin_inff();

struct Running {
    float peak = LOWEST;
    float total = 0.0f;
    float sums[32] = {};
};

static float score(const uint16_t* query, const uint16_t* key) {
    float even = 0.0f, odd = 0.0f;
    for (int d = 0; d < 32; d += 2) {
        even += from_bf16(query[d]) * from_bf16(key[d]);
        odd += from_bf16(query[d + 1]) * from_bf16(key[d + 1]);
    }
    return (even + odd) / __builtin_sqrtf(32.0f);
}

static void add_tile(Running& row, const uint16_t* query, const uint16_t* keys, const uint16_t* values, int count) {
    float scores[KEYS];
    float peak = row.peak;
    for (int s = 0; s < count; s++) {
        scores[s] = score(query, keys + s * 64);
        peak = max(peak, scores[s]);
    }
    if (peak > row.peak) {
        float shrink = __builtin_expf(row.peak - peak);
        row.total *= shrink;
        for (int d = 0; d < 32; d++) row.sums[d] *= shrink;
        row.peak = peak;
    }
    for (int s = 0; s < count; s++) {
        float share = __builtin_expf(scores[s] - peak);
        row.total += share;
        for (int d = 0; d < 32; d++) row.sums[d] += share * from_bf16(values[s * 64 + d]);
    }
}

extern "C" int armbench_entry_gqa(const uint16_t* Q, float* output, const uint16_t* K, const uint16_t* V, int M,
                                  int S) {
    int past = S - M;
    for (int head = 0; head < 4; head++) {
        int key_head = head / 2;
        for (int m0 = 0; m0 < M; m0 += QUERIES) {
            int queries = min(QUERIES, M - m0);
            Running rows[QUERIES];
            for (int s0 = 0; s0 < past + m0 + queries; s0 += KEYS) {
                int start = (s0 * 2 + key_head) * 32;
                for (int i = 0; i < queries; i++) {
                    int visible = min(KEYS, past + m0 + i + 1 - s0);
                    if (visible > 0) add_tile(rows[i], Q + ((m0 + i) * 4 + head) * 32, K + start, V + start, visible);
                }
            }
            for (int i = 0; i < queries; i++) {
                float* out = output + ((m0 + i) * 4 + head) * 32;
                for (int d = 0; d < 32; d++) out[d] = rows[i].sums[d] / rows[i].total;
            }
        }
    }
    return 0;
}
