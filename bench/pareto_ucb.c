// Pareto UCB1* on Bernoulli arms with two objectives: the compiled loop that mojax must beat.
// It is compiled for one number of arms (NUM_ARMS) and of floats in a vector (WIDTH).
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#if defined(__AVX2__)
#include <immintrin.h>
#endif

#define BLOCKS ((NUM_ARMS + WIDTH - 1) / WIDTH)
typedef float floats __attribute__((vector_size(4 * WIDTH)));
typedef int32_t ints __attribute__((vector_size(4 * WIDTH)));
typedef union { floats block[BLOCKS]; float arm[BLOCKS * WIDTH]; } row;

static inline uint64_t splitmix64(uint64_t *state) {
    uint64_t z = (*state += 0x9E3779B97F4A7C15);
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
}

static inline ints larger(ints a, ints b) {
    for (int i = 0; i < WIDTH; i++) a[i] = a[i] > b[i] ? a[i] : b[i];
    return a;
}

static inline uint32_t positive(ints x) {
#if defined(__AVX512F__) && WIDTH == 16
    return _mm512_cmpgt_epi32_mask((__m512i)x, _mm512_setzero_si512());
#elif defined(__AVX2__) && WIDTH == 8
    return _mm256_movemask_ps((__m256)(x > 0));
#elif defined(__AVX2__) && WIDTH == 4
    return _mm_movemask_ps((__m128)(x > 0));
#else
    uint32_t mask = 0;
    for (int i = 0; i < WIDTH; i++) mask |= (uint32_t)(x[i] > 0) << i;
    return mask;
#endif
}

static inline int nth_bit(uint32_t mask, int n) {
#if defined(__BMI2__)
    return __builtin_ctz(_pdep_u32(1u << n, mask));
#else
    while (n--) mask &= mask - 1;
    return __builtin_ctz(mask);
#endif
}

// means is [arm, 2] and pulls is [trial, arm].
void simulate(const double *means, int num_steps, int num_trials, uint64_t seed, int32_t *pulls) {
    float *width = malloc(sizeof(float) * num_steps);
    uint32_t chance[NUM_ARMS][2];
    for (int t = 0; t < num_steps; t++) width[t] = sqrt(2 * log((t + 1) * pow(2, 0.25)));
    for (int k = 0; k < 2 * NUM_ARMS; k++) chance[k / 2][k % 2] = means[k] * (1 << 20);

#pragma omp parallel for schedule(dynamic, 8)
    for (int trial = 0; trial < num_trials; trial++) {
        uint64_t start = seed + trial, state = splitmix64(&start);
        row mean[2] = {0}, radius = {0}, index[2];
        int32_t count[NUM_ARMS] = {0}, wins[NUM_ARMS][2] = {0};
        for (int t = 0; t < num_steps; t++) {
            uint64_t bits = splitmix64(&state);
            int arm = t;
            if (t >= NUM_ARMS) {
                for (int b = 0; b < BLOCKS; b++)
                    for (int d = 0; d < 2; d++)
                        index[d].block[b] = mean[d].block[b] + width[t] * radius.block[b];
                // As integers, the differences have a positive OR where arm k dominates.
                uint32_t dominated = 0;
                for (int b = 0; b < BLOCKS; b++) {
                    ints lead[2] = {{0}, {0}};
#pragma GCC unroll 32
                    for (int k = 0; k < NUM_ARMS; k++)
                        lead[k % 2] = larger(lead[k % 2], (ints)(index[0].arm[k] - index[0].block[b])
                                                        | (ints)(index[1].arm[k] - index[1].block[b]));
                    dominated |= positive(larger(lead[0], lead[1])) << (b * WIDTH);
                }
                uint32_t front = ~dominated & ((1ull << NUM_ARMS) - 1);
                arm = nth_bit(front, (bits >> 40) * __builtin_popcount(front) >> 24);
            }
            float share = 1.0f / ++count[arm], root = sqrtf(share), new[2];
            for (int d = 0; d < 2; d++)
                new[d] = (wins[arm][d] += (bits >> 20 * d & 0xFFFFF) < chance[arm][d]) * share;
            // Blends, since a vector load must wait for a narrower store to finish.
            for (int b = 0; b < BLOCKS; b++) {
                ints arms;
                for (int i = 0; i < WIDTH; i++) arms[i] = b * WIDTH + i;
                ints hit = arms == arm;
#define SET(to, value) to = (floats)(((ints)(to) & ~hit) | ((ints)(value - (floats){0}) & hit))
                SET(radius.block[b], root);
                SET(mean[0].block[b], new[0]);
                SET(mean[1].block[b], new[1]);
            }
        }
        for (int k = 0; k < NUM_ARMS; k++) pulls[trial * NUM_ARMS + k] = count[k];
    }
    free(width);
}
