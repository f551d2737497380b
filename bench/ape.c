// APE with the authors' radius, on Gaussian arms: the compiled loop that mojax must beat.
// It is compiled for one number of arms (NUM_ARMS) and of floats in a vector (WIDTH).
// A pull rewrites one row and one column of the table of leads. Normals come in blocks, and radii
// from a table.
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#define OBJECTIVES 3
#define BLOCKS ((NUM_ARMS + WIDTH - 1) / WIDTH)
#define NORMALS 768
#define FAR 1e30f
typedef float floats __attribute__((vector_size(4 * WIDTH)));
typedef int32_t ints __attribute__((vector_size(4 * WIDTH)));
typedef union { floats block[BLOCKS]; float arm[BLOCKS * WIDTH]; } row;

static inline floats smaller(floats a, floats b) {
    for (int i = 0; i < WIDTH; i++) a[i] = a[i] < b[i] ? a[i] : b[i];
    return a;
}

static inline floats blend(ints mask, floats a, floats b) {
    return (floats)(((ints)a & mask) | ((ints)b & ~mask));
}

// The least entry, with its arm in the low bits.
static inline int32_t least(const row *values, const ints *arms) {
    ints best = {0};
    for (int b = 0; b < BLOCKS; b++) {
        ints bits = (ints)values->block[b], keys = ((bits ^ (bits >> 31 & INT32_MAX)) & ~63) | arms[b];
        keys |= (arms[b] >= NUM_ARMS) & INT32_MAX;
        keys &= ~((arms[b] >= NUM_ARMS) & INT32_MIN);
        for (int i = 0; i < WIDTH; i++) best[i] = b && best[i] < keys[i] ? best[i] : keys[i];
    }
    int32_t result = INT32_MAX;
    for (int i = 0; i < WIDTH; i++) result = best[i] < result ? best[i] : result;
    return result;
}

static void fill(float *normals, uint64_t *state) {
    uint64_t words[NORMALS / 2];
    for (int k = 0; k < NORMALS / 2; k++) {
        uint64_t z = (*state += 0x9E3779B97F4A7C15);
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
        z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
        words[k] = z ^ (z >> 31);
    }
    for (int k = 0; k < NORMALS / 2; k++) {
        float radius = sqrtf(-2 * logf(((int32_t)(words[k] >> 33) + 0.5f) * 0x1p-31f));
        float angle = (int32_t)words[k] * 0x1.921FB6p-30f;
        normals[k] = radius * cosf(angle);
        normals[k + NORMALS / 2] = radius * cosf(angle + 0x1.921FB6p0f);
    }
}

// means is [arm, objective], in standard deviations, and pulls is [trial, arm].
void identify(const double *means, double delta, int cap, int num_trials, int32_t *pulls) {
    float *radii = malloc(sizeof(float) * (cap + 1));
    float level = -2 * log(delta) + 3 * fmax(log(-log(delta)), 0);
    for (int n = 1; n <= cap; n++) radii[n] = sqrtf((level + logf(1 + logf(n))) / n);
    ints arms[BLOCKS];
    for (int k = 0; k < BLOCKS * WIDTH; k++) arms[k / WIDTH][k % WIDTH] = k;

#pragma omp parallel for schedule(dynamic, 1)
    for (int trial = 0; trial < num_trials; trial++) {
        uint64_t state = (trial + 1) * 0xD1342543DE82EF95;
        row mean[OBJECTIVES] = {0}, radius = {0}, lead[NUM_ARMS] = {0}, margins;  // lead[j].arm[i] is M(i, j)
        float normals[NORMALS], totals[NUM_ARMS][OBJECTIVES] = {0};
        int32_t count[NUM_ARMS] = {0};
        for (int t = 0, arm = 0, used = NORMALS; t < cap; t++) {
            if (used == NORMALS) fill(normals, &state), used = 0;
            float own[OBJECTIVES], share = 1.0f / ++count[arm];
            for (int d = 0; d < OBJECTIVES; d++)
                own[d] = (float)means[arm * OBJECTIVES + d] + (totals[arm][d] += normals[used++]) * share;
            row ahead;
            for (int b = 0; b < BLOCKS; b++) {
                ints hit = arms[b] == arm;
                floats low = FAR + (floats){0}, high = low;
                for (int d = 0; d < OBJECTIVES; d++) {
                    mean[d].block[b] = blend(hit, own[d] - (floats){0}, mean[d].block[b]);
                    low = smaller(low, mean[d].block[b] - own[d]);
                    high = smaller(high, own[d] - mean[d].block[b]);
                }
                radius.block[b] = blend(hit, radii[count[arm]] - (floats){0}, radius.block[b]);
                lead[arm].block[b] = blend(hit, FAR + (floats){0}, -high);
                ahead.block[b] = blend(hit, FAR + (floats){0}, -low);
            }
            for (int j = 0; j < NUM_ARMS; j++) lead[j].arm[arm] = ahead.arm[j];
            if (t + 1 < NUM_ARMS) {
                arm = t + 1;
                continue;
            }
            for (int b = 0; b < BLOCKS; b++) {
                floats plain = FAR + (floats){0}, keep = plain, drop = plain;
#pragma GCC unroll 32
                for (int j = 0; j < NUM_ARMS; j++) {
                    plain = smaller(plain, lead[j].block[b]);
                    keep = smaller(keep, lead[j].block[b] - radius.arm[j]);
                    drop = smaller(drop, lead[j].block[b] + radius.arm[j]);
                }
                margins.block[b] = blend(plain > 0, keep, -drop) - radius.block[b];
            }
            int32_t key = least(&margins, arms), first = key & 63;
            if (key >= 0) break;
            for (int b = 0; b < BLOCKS; b++) {
                floats low = FAR + (floats){0};
                for (int d = 0; d < OBJECTIVES; d++) low = smaller(low, mean[d].block[b] - mean[d].arm[first]);
                margins.block[b] = blend(arms[b] == first, FAR + (floats){0}, -low - radius.block[b]);
            }
            int second = least(&margins, arms) & 63;
            arm = count[first] <= count[second] ? first : second;
        }
        for (int k = 0; k < NUM_ARMS; k++) pulls[trial * NUM_ARMS + k] = count[k];
    }
    free(radii);
}
