/* Applies and merges masks. On x86-64 with gcc or clang, AVX2 is chosen at run time. Elsewhere the portable loops run,
 * which compilers vectorise where the baseline allows. */
#include <math.h>

#include "base/bits.h"

#if defined(__x86_64__) && defined(__GNUC__) && !defined(_WIN32)
#define HAS_AVX2_KERNELS 1
#include <immintrin.h>
#define AVX2 __attribute__((target("avx2")))

AVX2 static void merge_avx2(uint32_t *restrict mask, const uint32_t *restrict bits, size_t words) {
    for (size_t word = 0; word < words; word++) mask[word] |= bits[word];
}

/* Forbids each of eight floats whose lane of `lanes` is a bit that is set in `forbidden`. */
AVX2 static inline void forbid_eight(float *floats, __m256i forbidden, __m256i lanes) {
    __m256i kept = _mm256_cmpeq_epi32(_mm256_and_si256(forbidden, lanes), _mm256_setzero_si256());
    _mm256_storeu_ps(floats,
                     _mm256_blendv_ps(_mm256_set1_ps(-INFINITY), _mm256_loadu_ps(floats), _mm256_castsi256_ps(kept)));
}

AVX2 static void apply_contiguous_avx2(float *logits, const uint32_t *mask, size_t words) {
    const __m256i lanes = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
    for (size_t word = 0; word < words; word++, logits += 32) {
        if (!mask[word]) {
            for (int part = 0; part < 4; part++) _mm256_storeu_ps(logits + 8 * part, _mm256_set1_ps(-INFINITY));
        } else if (~mask[word]) {
            __m256i forbidden = _mm256_set1_epi32((int)~mask[word]);
            for (int part = 0; part < 4; part++, forbidden = _mm256_srli_epi32(forbidden, 8))
                forbid_eight(logits + 8 * part, forbidden, lanes);
        }
    }
}

/* llama.cpp's candidates: every third float. The two between are written back unchanged. */
AVX2 static void apply_candidates_avx2(float *logits, const uint32_t *mask, size_t words) {
    const __m256i lanes[3] = {_mm256_setr_epi32(1, 0, 0, 2, 0, 0, 4, 0), _mm256_setr_epi32(0, 8, 0, 0, 16, 0, 0, 32),
                              _mm256_setr_epi32(0, 0, 64, 0, 0, 128, 0, 0)};
    for (size_t word = 0; word < words; word++, logits += 96) {
        if (!~mask[word]) continue;
        __m256i forbidden = _mm256_set1_epi32((int)~mask[word]);
        for (int part = 0; part < 4; part++, forbidden = _mm256_srli_epi32(forbidden, 8))
            for (int third = 0; third < 3; third++)
                forbid_eight(logits + 24 * part + 8 * third, forbidden, lanes[third]);
    }
}
#endif

void lx_merge_bits(uint32_t *mask, const uint32_t *bits, size_t words) {
#ifdef HAS_AVX2_KERNELS
    if (__builtin_cpu_supports("avx2")) {
        merge_avx2(mask, bits, words);
        return;
    }
#endif
    for (size_t word = 0; word < words; word++) mask[word] |= bits[word];
}

/* Returns how many of the mask's words it applied. */
static size_t apply_with_vectors(float *logits, size_t count, size_t stride, const uint32_t *mask, size_t words) {
#ifdef HAS_AVX2_KERNELS
    if (count && (stride == 1 || stride == 3) && __builtin_cpu_supports("avx2")) {
        /* At a stride, the floats after the last logit are not the caller's. */
        words = LX_MIN(words, (count - (stride > 1)) / 32);
        (stride == 1 ? apply_contiguous_avx2 : apply_candidates_avx2)(logits, mask, words);
        return words;
    }
#endif
    (void)logits, (void)count, (void)stride, (void)mask, (void)words;
    return 0;
}

void lx_apply_mask(float *logits, size_t count, size_t stride, const uint32_t *mask, size_t words, bool portable) {
    for (size_t word = portable ? 0 : apply_with_vectors(logits, count, stride, mask, words); word * 32 < count;
         word++) {
        float *first = logits + word * 32 * stride;
        size_t width = LX_MIN(count - word * 32, 32);
        uint32_t forbidden = word < words ? ~mask[word] : UINT32_MAX;
        if (forbidden == UINT32_MAX)
            for (size_t at = 0; at < width; at++) first[at * stride] = -INFINITY;
        else
            for (; forbidden && lx_lowest_bit(forbidden) < width; forbidden &= forbidden - 1)
                first[lx_lowest_bit(forbidden) * stride] = -INFINITY;
    }
}
