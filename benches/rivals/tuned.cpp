// The sampler that an engine's author might write for speed alone, in AVX2 or AVX-512. Its top-k is a
// min-heap that skips 64 logits with one compare. It looks for no NaN, and takes no care over ties.

#include <immintrin.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "rival.hpp"

namespace {

#ifdef __AVX512F__
constexpr size_t LANES = 16;
#else
constexpr size_t LANES = 8;
#endif
typedef float Floats __attribute__((vector_size(4 * LANES), may_alias));
typedef int32_t Integers __attribute__((vector_size(4 * LANES)));

// Skipping 32 at a time is up to a tenth slower.
constexpr size_t SKIP = 64, BLOCK = 128;

Floats load(const float *at) { return *reinterpret_cast<const Floats *>(at); }
Floats larger(Floats a, Floats b) { return a > b ? a : b; }

// A bit for each lane.
uint32_t above(Floats values, float floor) {
#ifdef __AVX512F__
    return _mm512_cmp_ps_mask(values, _mm512_set1_ps(floor), _CMP_GT_OQ);
#else
    return uint32_t(_mm256_movemask_ps(_mm256_cmp_ps(values, _mm256_set1_ps(floor), _CMP_GT_OQ)));
#endif
}

// In address order: as a tree of maxima, the loads take nearly twice as long.
template <size_t COUNT>
Floats lane_maxima(const float *at) {
    Floats maxima = load(at);
#pragma GCC unroll 32
    for (size_t next = LANES; next < COUNT; next += LANES) maxima = larger(maxima, load(at + next));
    return maxima;
}

float largest_lane(Floats values) {
    float largest = values[0];
    for (size_t lane = 1; lane < LANES; lane++) largest = std::max(largest, values[lane]);
    return largest;
}

float sum_of_lanes(Floats values) {
    float sum = 0;
    for (size_t lane = 0; lane < LANES; lane++) sum += values[lane];
    return sum;
}

// Visits each token above the floor. A visit returns the floor from there on.
template <class Visit>
void each_above(const float *row, size_t start, size_t vocab, float floor, Visit visit) {
    for (; start < vocab; start += SKIP) {
        if (__builtin_expect(!above(lane_maxima<SKIP>(row + start), floor), 1)) continue;
        uint64_t found = 0;
        for (size_t lane = 0; lane < SKIP; lane += LANES) found |= uint64_t(above(load(row + start + lane), floor)) << lane;
        for (; found; found &= found - 1) {
            size_t token = start + size_t(__builtin_ctzll(found));
            if (row[token] > floor) floor = visit(token);
        }
    }
}

// A token under its logit, as one integer that sorts by the logit.
using Key = int64_t;

int32_t ordered(int32_t bits) { return bits ^ ((bits >> 31) & INT32_MAX); }

Key key_of(const float *row, size_t token) {
    int32_t bits;
    std::memcpy(&bits, row + token, sizeof bits);
    return Key(uint64_t(ordered(bits)) << 32 | token);
}

int32_t token_of(Key key) { return int32_t(key); }

std::vector<Key> kept;
std::vector<float> weights;
std::mt19937 generator(1);

float uniform() { return float(generator() >> 8) * 0x1p-24f; }

// The heap's root is kept[1]. Sentinels follow it, so that a sift needs no bounds check.
void sift(Key *heap, size_t at, Key key) {
    for (;;) {
        Key left = heap[2 * at], right = heap[2 * at + 1], least = std::min(left, right);
        if (least > key) break;
        heap[at] = least, at = 2 * at + (right < left);
    }
    heap[at] = key;
}

void keep_top_k(const float *row, size_t vocab, size_t k) {
    kept.assign(2 * k + 2, INT64_MAX);
    Key *heap = kept.data();
    for (size_t at = k; at > 0; at--) sift(heap, at, key_of(row, at - 1));
    auto offer = [=](size_t token) { return sift(heap, 1, key_of(row, token)), row[token_of(heap[1])]; };
    size_t token = k;
    for (; token % SKIP != 0; token++)
        if (row[token] > row[token_of(heap[1])]) offer(token);
    each_above(row, token, vocab, row[token_of(heap[1])], offer);
    heap[0] = heap[k], kept.resize(k);
}

void keep_above(const float *row, size_t vocab, float floor) {
    kept.clear();
    each_above(row, 0, vocab, floor, [=](size_t token) { return kept.push_back(key_of(row, token)), floor; });
}

size_t best_token(const float *row, size_t vocab) {
    size_t best = 0;
    float largest = -INFINITY;
    for (size_t start = 0; start < vocab; start += BLOCK) {
        Floats maxima = lane_maxima<BLOCK>(row + start);
        if (__builtin_expect(above(maxima, largest), 0)) largest = largest_lane(maxima), best = start;
    }
    while (row[best] != largest) best++;
    return best;
}

// 2^x for x up to 0, to 4e-6.
Floats power_of_two(Floats x) {
    auto of_fraction = [](Floats f) {
        return 1 + f * (0.69312420f + f * (0.24024099f + f * (0.05590642f + f * 0.00958285f)));
    };
#ifdef __AVX512F__
    Floats fraction = _mm512_maskz_reduce_ps(0xffff, x, _MM_FROUND_TO_NEAREST_INT);
    return _mm512_maskz_scalef_ps(0xffff, of_fraction(fraction), x - fraction);
#else
    constexpr float ROUNDER = 0x1.8p23f;
    x = _mm256_max_ps(x, _mm256_set1_ps(-125));
    Floats shifted = x + ROUNDER;
    return Floats(Integers(of_fraction(x - (shifted - ROUNDER))) + (Integers(shifted) << 23));
#endif
}

// Leaves in `weights` the running total after each run of RUN logits.
constexpr size_t RUN = 8 * BLOCK;
float weigh_row(const float *row, size_t vocab, float largest, float temperature) {
    float scale = float(M_LOG2E) / temperature, shift = -largest * scale, total = 0;
    weights.clear();
    for (size_t start = 0; start < vocab; start += RUN) {
        Floats sums[4] = {};
        for (size_t at = start; at < std::min(start + RUN, vocab); at += 4 * LANES)
            for (size_t each = 0; each < 4; each++) sums[each] += power_of_two(load(row + at + each * LANES) * scale + shift);
        weights.push_back(total += sum_of_lanes(sums[0] + sums[1] + sums[2] + sums[3]));
    }
    return total;
}

float weigh_kept(const float *row, float largest, float temperature) {
    float scale = float(M_LOG2E) / temperature, total = 0;
    weights.clear();
    for (size_t start = 0; start < kept.size(); start += LANES) {
        size_t count = std::min(LANES, kept.size() - start);
        Floats gaps{};
        for (size_t lane = 0; lane < count; lane++) gaps[lane] = row[token_of(kept[start + lane])] - largest;
        Floats each = power_of_two(gaps * scale);
        for (size_t lane = 0; lane < count; lane++) weights.push_back(total += each[lane]);
    }
    return total;
}

// The first running total that reaches the mass, or the last.
size_t reaching(float mass) { return size_t(std::lower_bound(weights.begin(), weights.end() - 1, mass) - weights.begin()); }

void sort_kept() { std::sort(kept.begin(), kept.end(), std::greater<>()); }

int32_t draw_top_k(const Recipe &recipe, const float *row, size_t vocab) {
    keep_top_k(row, vocab, recipe.top_k);
    float largest = row[token_of(*std::max_element(kept.begin(), kept.end()))];
    if (recipe.top_p < 1) sort_kept(), kept.resize(reaching(recipe.top_p * weigh_kept(row, largest, 1)) + 1);
    if (recipe.min_p > 0) {
        auto unlikely = [row, floor = largest + std::log(recipe.min_p)](Key key) { return row[token_of(key)] < floor; };
        kept.erase(std::remove_if(kept.begin(), kept.end(), unlikely), kept.end());
    }
    return token_of(kept[reaching(uniform() * weigh_kept(row, largest, recipe.temperature))]);
}

// Sorts only the tokens near the best, and looks further if those fall short of the mass.
int32_t draw_top_p(const Recipe &recipe, const float *row, size_t vocab, float largest) {
    float mass = recipe.top_p * weigh_row(row, vocab, largest, recipe.temperature);
    float reach = 7 * recipe.temperature;
    while (keep_above(row, vocab, largest - reach), weigh_kept(row, largest, recipe.temperature) < mass) reach *= 1.3f;
    sort_kept(), weigh_kept(row, largest, recipe.temperature);
    return token_of(kept[reaching(uniform() * weights[reaching(mass)])]);
}

// The five best are among those that the top-k kept.
void report_raw(const float *row, size_t vocab, int32_t token, Report &report) {
    std::partial_sort(kept.begin(), kept.begin() + 5, kept.end(), std::greater<>());
    float largest = row[token_of(kept[0])], log_total = largest + std::log(weigh_row(row, vocab, largest, 1));
    report.log_prob = row[token] - log_total;
    for (size_t rank = 0; rank < 5; rank++)
        report.best[rank] = token_of(kept[rank]), report.best_log_probs[rank] = row[report.best[rank]] - log_total;
}

void write_log_softmax(float *row, size_t vocab, float largest, float temperature) {
    float gain = 1 / temperature, shift = -largest * gain - std::log(weigh_row(row, vocab, largest, temperature));
    for (size_t at = 0; at < vocab; at += LANES) *reinterpret_cast<Floats *>(row + at) = load(row + at) * gain + shift;
}

// After `weigh_row`.
int32_t draw_softmax(const float *row, size_t vocab, float largest, float temperature) {
    float left = uniform() * weights.back();
    size_t run = reaching(left), token = run * RUN, last = std::min(token + RUN, vocab) - 1;
    if (run > 0) left -= weights[run - 1];
    for (float scale = float(M_LOG2E) / temperature;;) {
        Floats each = power_of_two((load(row + token) - largest) * scale);
        for (size_t lane = 0; lane < LANES; lane++, token++)
            if ((left -= each[lane]) < 0 || token == last) return int32_t(token);
    }
}

}  // namespace

int32_t rival_draw(const Recipe *recipe, float *row, size_t vocab, Report *report) {
    if (recipe->problem != Problem::plain) return NOT_OFFERED;
    if (recipe->top_k > 0) {
        int32_t token = draw_top_k(*recipe, row, vocab);
        if (recipe->wanted == Wanted::raw_top_five) report_raw(row, vocab, token, *report);
        return token;
    }
    size_t best = best_token(row, vocab);
    float largest = row[best], temperature = recipe->temperature;
    if (temperature == 0) return int32_t(best);
    if (recipe->top_p < 1) return draw_top_p(*recipe, row, vocab, largest);
    if (recipe->wanted == Wanted::ln_q) return write_log_softmax(row, vocab, largest, temperature), 0;
    if (recipe->min_p == 0) {
        float total = weigh_row(row, vocab, largest, temperature);
        int32_t token = draw_softmax(row, vocab, largest, temperature);
        if (recipe->wanted == Wanted::log_prob) report->log_prob = (row[token] - largest) / temperature - std::log(total);
        return token;
    }
    keep_above(row, vocab, largest + temperature * std::log(recipe->min_p));
    return token_of(kept[reaching(uniform() * weigh_kept(row, largest, temperature))]);
}
