// What the host and the shaders must agree on. `layout.rs` reads this as Rust, and `build.rs` as WGSL.
// Every constant is a u32.
shared! {
    /// Invocations in a workgroup. Each is called a lane.
    const WORKGROUP = 128;
    /// The tokens in a *tile*. A pass over a row has one workgroup for each tile.
    const TILE = 2048;
    /// The scan keeps the *peak* (the largest key) of each group of this many tokens, and of each group of this
    /// many peaks.
    const GROUP = 16;
    /// The most tokens that are selected from a row's peaks.
    const LIST = 512;
    /// A search settles 9 bits of its boundary in each round, so it has this many bins and rounds. The 54
    /// bits are a key and a position, which is what limits the vocabulary to 2^22.
    const BINS = 512;
    const ROUNDS = 6;
    /// The most nodes of a grid, and the most entries that a solver runs on: those and the list.
    const NODES = 5120;
    const ENTRIES = 5632;
    /// The number of words that each entry takes in the scratch.
    const COLUMNS = 11;
    /// A row's tallies are three histograms, and then its grid's cells. A bin or cell is two words.
    const HISTOGRAM_WORDS = 3072;

    /// The most *sweeps* (a solver's passes over its entries) in one dispatch. They keep it short, for
    /// watchdogs and for drivers that end a shader's loops after 65,535 iterations. The exact solver's sweep
    /// over more than LIST entries can take 3,000.
    const SWEEPS_PER_DISPATCH = 256;
    const WIDE_EXACT_SWEEPS_PER_DISPATCH = 16;
    /// The exact solver's sweeps before it tries a level, and the most levels that it tries. One more
    /// sweep checks the answer.
    const SETUP_SWEEPS = 2;
    const MAX_LEVELS = 48;

    /// `Header.dtype`.
    const DTYPE_F32 = 0;
    const DTYPE_F16 = 1;
    const DTYPE_BF16 = 2;

    /// `Row.solver`.
    const GREEDY = 0;
    const SOFTMAX = 1;
    const MIRROR_ASCENT = 2;
    const EXACT = 3;

    /// `Row.chooser`: q's mode, the token whose bin holds a point, or the one that wins under Gumbel noise.
    const BY_MODE = 0;
    const BY_POINT = 1;
    const BY_NOISE = 2;

    /// `Rule.kind`. END follows the last rule, and has `Row.last_gain`.
    const END = 0;
    const TOP_K = 1;
    const TOP_P = 2;
    const TYPICAL = 3;
    const MIN_P = 4;
    const EPSILON_CUTOFF = 5;
    const ETA_CUTOFF = 6;

    /// `Problem.best_weighting`: each of coverage's m best tokens weighs 1, 1/√m or 1/(m·(1 − (1 − 1/m)^K)).
    const BEST_WEIGH_ONE = 0;
    const BEST_HAVE_UNIT_NORM = 1;
    const BEST_COVER_ONE = 2;

    /// A result's status, with the values of the C ABI.
    const STATUS_OK = 0;
    const STATUS_INVALID_LOGITS = 3;
    const STATUS_EMPTY_SUPPORT = 4;
    const STATUS_HANDED_BACK = 11;
    /// The words of a result, and those before a list of candidates.
    const RESULT_WORDS = 8;
    const CANDIDATES_HEADER_WORDS = 4;
    ---
    /// The start of a step's parameters. Then come each row's `Row` and `Problem`, and then what they point to.
    struct Header {
        rows: u32,
        vocab: u32,
        width: u32,
        stride: u32,
        logits_offset: u32,
        dtype: u32,
        mask_stride: u32,
        mask_offset: u32,
        /// 1 if the raw model's log-probabilities are wanted, and otherwise 0.
        wants_raw: u32,
        /// If this is not 0, each row stops at a list of this many candidates.
        candidates: u32,
        /// A row with a smaller support is handed back.
        least_support: u32,
        /// Each row's share of the scratch, in words: its part of `words`, one column of that, and its part of
        /// `tallies`.
        row_words: u32,
        column_words: u32,
        row_tallies: u32,
    }

    /// How one row is decoded.
    struct Row {
        stamp: u32,
        /// BY_POINT: the bits of two f32, whose sum is the draw's random number from 0 to 1. BY_NOISE: the low
        /// and the high word of the state of the noise's stream.
        random_first: u32,
        random_second: u32,
        chooser: u32,
        has_mask: u32,
        /// How many of the best tokens to list. If they are the support, a leading top-k has no `Rule`.
        list: u32,
        list_is_support: u32,
        solver: u32,
        /// q is the softmax of the support's logits, or of a solver's scores, times this.
        last_gain: f32,
        /// Where its rules start, and its lists of edits. Each list is a count, and then that many `Edit`s.
        rules_at: u32,
        edits_at: u32,
        edit_lists: u32,
    }

    /// A support rule. A *gain* is the factor on a logit: here, 1 over the rule's temperature.
    struct Rule {
        kind: u32,
        gain: f32,
        /// k, a share of the mass, or the logarithm of a cutoff.
        value: f32,
    }

    /// As `adjust::Change`. The shift is given as bits, since it may be −inf.
    struct Edit {
        token: u32,
        damping: f32,
        shift: u32,
    }

    /// What an iterative solver maximises. Gains are as in `objective/gradient.rs`.
    struct Problem {
        solver: u32,
        steps: u32,
        /// The tolerance times the step size; 0 runs every step.
        tolerance: f32,
        base_gain: f32,
        logit_gain: f32,
        log_gain: f32,
        curve_gains: [f32; CURVE_COUNT],
        /// The curves add at least `barrier_gain`·ln(p/q) − `curve_drop` to a gradient.
        barrier_gain: f32,
        curve_drop: f32,
        /// Coverage's gradient at q = 0 is `best_gain` times the weight of each of the `best_count` best
        /// tokens, or `reference_gain`·p.
        coverage_draws: f32,
        best_gain: f32,
        best_count: u32,
        best_weighting: u32,
        reference_gain: f32,
        /// The diversity term's gradient at q = 0 is `diversity_gain` times its weight, and `diversity_decay`
        /// is 1/τ.
        diversity_draws: f32,
        diversity_gain: f32,
        diversity_decay: f32,
        diversity_is_normalized: u32,
        /// For how many steps mirror ascent feels a rounding error; 0 for the exact solver.
        remembered_steps: f32,
        /// A grid's cells are evenly spaced for at least this far below the list.
        grid_unit: f32,
        /// The shaders fill in these: the support's size, and the share of the stopping test's gap that a
        /// grid may misjudge.
        count: u32,
        gap_blur: f32,
    }

    // The rest lives only on the device. The host needs its size.

    /// Sums over some tokens, each of which weighs e^(gain × (its logit − the peak)).
    struct Totals {
        /// The best key, and the first position that has it.
        peak: u32,
        first: u32,
        /// How many there are, and how many of those are +inf.
        count: u32,
        forced: u32,
        /// The sum of the weights w, and of w·ln w.
        total: f32,
        moment: f32,
        /// Not 0 if the last rule dropped a token from the low end.
        dropped_low: u32,
        /// The tokens that typical could not surely place on one side of its boundary: their share of the
        /// mass, their best key, and the complement of their worst.
        unsure_mass: f32,
        unsure_best: u32,
        unsure_worst: u32,
        /// The best key, and the complement of the worst, of the tokens whose distance from the centre rounds
        /// to exactly the boundary's.
        tied_best: u32,
        tied_worst: u32,
    }

    /// How far a row is through its rules.
    struct RuleState {
        /// What the next pass does, and how many rules have found their boundary.
        pass_kind: u32,
        rule: u32,
        /// The best key of the tokens that the latest rule judges, and the gain that weighs them.
        peak: u32,
        gain: f32,
        /// 1 over their total weight, or 0 if each counts as 1.
        inverse_total: f32,
        /// If not 0, they are ordered by how near their logit less the peak is to `centre`, and not by key.
        by_distance: u32,
        centre: f32,
        /// The boundary: tokens whose order is below it are dropped.
        cut_high: u32,
        cut_low: u32,
        /// The search's round, and the count or mass that it must still keep from the bin that it has narrowed
        /// down to.
        round: u32,
        remaining: f32,
        /// Not 0 once f32 has been too coarse to order the tokens at a boundary.
        is_unsure: u32,
    }

    /// A solver's progress. It starts as zeros.
    struct Control {
        status: u32,
        sweeps: u32,
        iterations: u32,
        /// Mirror ascent: the logarithm of the pending iterate's total. Exact: the best intercept.
        shift: f32,
        /// Mirror ascent: a bound on the mean error of ln q under q, and the mean fall of a step.
        doubt: f32,
        mean_fall: f32,
        /// The mass that mirror ascent has moved since the first step at which the CPU's stopping test might
        /// have passed.
        overrun: f32,
        /// The rest is the exact solver's search, as in `solver/exact`.
        level: f32,
        previous_level: f32,
        low: f32,
        high: f32,
        older_error: f32,
        last_error: f32,
        /// How many tokens share `left_over`, and which takes it all if none does.
        sharers: f32,
        first_best: u32,
        left_over: f32,
        /// Not 0 once the search has ended.
        is_checking: u32,
    }

    /// One tile's part in the passes over its row.
    struct Tile {
        /// Each pass reads what the one before it wrote for every tile, so passes take turns with the first two.
        totals: [Totals; 3],
        latest_totals: u32,
        passes: u32,
        rules: RuleState,
        /// Not 0 once its tokens have read their scores off the grid.
        has_scores: u32,
        /// The solver's progress between dispatches. Only a row's first tile keeps it.
        control: Control,
    }

    /// What a row carries from one dispatch to the next.
    struct Progress {
        stage: u32,
        /// Not 0 if the support lies in the row's keys, and not in the list.
        is_wide: u32,
        is_forced: u32,
        support: u32,
        /// The best key of the support and, once the token is drawn, of the scores.
        peak: u32,
        /// How many entries are tokens, and the worst key of those. Any further entries are a grid's nodes.
        listed: u32,
        worst_listed: u32,
        entries: u32,
        /// Bounds on the mass that a grid misplaces, in normalising the weights and in solving.
        weights_error: f32,
        grid_error: f32,
        /// Once the token is drawn, ln q = (score − peak) × the last gain − `ln_total`.
        ln_total: f32,
        token: u32,
        iterations: u32,
    }
}
