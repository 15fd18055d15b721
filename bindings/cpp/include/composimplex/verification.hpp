// Verifying many sequences' drafts in one call, with outputs, end tokens and a grammar for each.
#pragma once

#include "results.hpp"
#include "sampler.hpp"

namespace composimplex {

// One sequence's draft. It borrows the sampler and every container until it has run. After that, results(),
// sparse() and alternatives() have the outputs of the rows that were reached.
class Verification : public detail::Results {
public:
    // As Sampler::TokenTest, for the row that follows the first `row` drafted tokens. Rows come in order.
    using RowTest = std::function<void(size_t row, Span<const int32_t> tokens, Span<uint8_t> allowed)>;

    // `target` has a row more than the draft has tokens. It goes by match.
    Verification(Sampler &sampler, Logits target, Span<const int32_t> draft)
        : sampler_(sampler.handle_.get()), target_(std::move(target)), draft_(draft) {}

    // Goes by rejection. `distributions` has a row for each drafted token: what it was really drawn from.
    Verification &drawn_from(Logits distributions, Form form = Form::log_prob) {
        distributions_ = std::move(distributions);
        form_ = form;
        return *this;
    }
    Verification &outputs(Outputs of_rows) {
        outputs_ = std::move(of_rows);
        return *this;
    }
    // It stops at the first of these that the sampler takes.
    Verification &end_tokens(Span<const int32_t> tokens) {
        end_tokens_ = tokens;
        return *this;
    }
    // Finds each row's mask. What the test throws fails this sequence, and is thrown again once the others are done.
    Verification &test(RowTest allows) {
        test_ = std::move(allows);
        return *this;
    }

    // Has each sampler accept what stands of its draft, and one token more. It fails with the first bad sequence's
    // error; the others still go on, and their verdicts tell which. `threads` is as in Batch::threads.
    static Result<void> run(Span<Verification> sequences, std::optional<int32_t> threads = {}) {
        std::vector<Lent> lent(sequences.size());
        std::vector<csx_verification> plain(sequences.size());
        Result<void> done;
        for (size_t index = 0; done && index < sequences.size(); index++) done = sequences[index].lend(lent[index], plain[index]);

        std::vector<csx_verdict> verdicts(sequences.size(), {CSX_OK, -1, 0, 0});
        int32_t limit = !threads ? 0 : *threads == 0 ? CSX_THREADS_ALL : *threads;
        if (done) done = detail::call(csx_batch_verify, plain.data(), plain.size(), limit, verdicts.data());
        for (size_t index = 0; index < sequences.size(); index++) {
            csx_verdict &verdict = sequences[index].verdict_ = verdicts[index];
            // A call that is refused as a whole writes no verdict.
            if (verdict.status == CSX_OK && verdict.token < 0) verdict.status = done.status();
            sequences[index].results_.resize(verdict.status == CSX_OK && sequences[index].outputs_ ? verdict.accepted + 1 : 0);
        }
        for (const Lent &one : lent) one.barrier.rethrow();
        return done;
    }

    // The same for this sequence alone.
    Result<csx_verdict> run() {
        if (auto done = run({this, 1}); !done) return done.error();
        return verdict_;
    }

    // How the latest run went.
    const csx_verdict &verdict() const { return verdict_; }

private:
    // What a csx_verification points to.
    struct Lent {
        csx_input target{}, distributions{};
        csx_draft draft{};
        csx_output output{};
        const RowTest *test = nullptr;
        detail::ExceptionBarrier barrier;

        static int32_t ask(void *user_data, size_t row, const int32_t *tokens, size_t count, uint8_t *allowed) noexcept {
            Lent &self = *static_cast<Lent *>(user_data);
            return self.barrier.run([&] {
                (*self.test)(row, {tokens, count}, {allowed, count});
                return 0;
            });
        }
    };

    Result<void> lend(Lent &lent, csx_verification &plain) {
        auto target = target_.to_c();
        if (!target) return target.error();
        lent.target = target.value();
        lent.draft = {sizeof(csx_draft), draft_.data(), draft_.size(), nullptr, static_cast<int32_t>(form_), 0};
        if (distributions_) {
            auto rows = distributions_->to_c();
            if (!rows) return rows.error();
            lent.distributions = rows.value();
            if (!draft_.empty() || rows->rows > 0) lent.draft.distributions = &lent.distributions;
        }
        if (outputs_ && lent.target.rows > 0) {
            auto output = make_room(*outputs_, target_, lent.target);
            if (!output) return output.error();
            plain.output = &(lent.output = output.value());
        }
        lent.test = &test_;
        plain.struct_size = sizeof plain;
        plain.sampler = sampler_;
        plain.target = &lent.target;
        plain.draft = &lent.draft;
        plain.end_tokens = end_tokens_.data();
        plain.end_token_count = end_tokens_.size();
        plain.test = test_ ? Lent::ask : nullptr;
        plain.user_data = &lent;
        return {};
    }

    csx_sampler *sampler_;
    Logits target_;
    Span<const int32_t> draft_, end_tokens_;
    std::optional<Logits> distributions_;
    Form form_ = Form::log_prob;
    std::optional<Outputs> outputs_;
    RowTest test_;
    csx_verdict verdict_{CSX_OK, -1, 0, 0};
};

}  // namespace composimplex
