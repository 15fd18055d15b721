//! Text to [`Value`], within the limits on size, nesting and aliases.

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{DuplicateKeyPolicy, MergeKeyPolicy, NonFiniteFloatPolicy};

use super::hints::hint;
use super::keys::check_keys;
use super::merge::expand_merge_keys;
use super::message::{Result, clipped};
use super::value::{MAX_NESTING, Value, too_deep};

/// The longest config text.
pub(crate) const MAX_TEXT_BYTES: usize = 1 << 20;

/// How many parser events (a scalar, or either end of a collection) aliases may repeat.
const MAX_ALIASED_EVENTS: usize = 100_000;

/// How many events anchors may hold: enough for the largest `logit_bias`.
const MAX_ANCHORED_EVENTS: usize = 300_000;

/// The total length of all scalars once aliases are expanded.
const MAX_EXPANDED_BYTES: usize = 4 * MAX_TEXT_BYTES;

/// The parsers may quote the text, so their part of a message is cut to this length.
const MAX_REASON_BYTES: usize = 240;

struct SyntaxError {
    /// Line and column, from 1.
    position: Option<(u64, u64)>,
    reason: String,
}

impl SyntaxError {
    /// Takes a parser's message, less the position that it words in its own way.
    fn invalid(language: &str, message: &str, position: Option<(u64, u64)>) -> SyntaxError {
        let reason = message.rsplit_once(" at line ").map_or(message, |(reason, _)| reason);
        let reason = format!("invalid {language}: {}", clipped(reason, MAX_REASON_BYTES));
        SyntaxError { position, reason }
    }

    fn into_message(self) -> String {
        match self.position {
            Some((line, column)) => format!("line {line}, column {column}: {}", self.reason),
            None => self.reason,
        }
    }

    /// Adds the nearest [`hint`] at or above the error, since a parser may stop some lines after the cause.
    fn into_message_with_hint(self, text: &str) -> String {
        let last_line = self.position.map_or(0, |(line, _)| line);
        let hints = (1..=last_line).zip(text.lines()).filter_map(|(number, line)| {
            Some(format!(". Line {number} has {}", hint(line.split('#').next()?)?))
        });
        self.into_message() + &hints.last().unwrap_or_default()
    }
}

pub(crate) fn parse(text: &str) -> Result<Value> {
    if text.len() > MAX_TEXT_BYTES {
        let length = text.len();
        return Err(format!(
            "the config is {length} bytes long; the limit is {MAX_TEXT_BYTES} (1 MiB)"
        ));
    }
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if text.trim_start().starts_with("```") {
        return Err("the text starts with a Markdown fence; delete the lines of ```".to_owned());
    }
    // A brace opens either JSON or flow-style YAML. If the text is neither, a quoted first key shows that JSON
    // was meant, and the JSON parser's error is reported.
    let mut as_json = None;
    if let Some(after_brace) = text.trim_start().strip_prefix('{') {
        match parse_json(text) {
            Ok(value) => return Ok(value),
            Err(error) if after_brace.trim_start().starts_with('"') => as_json = Some(error),
            Err(_) => {}
        }
    }
    let checked = parse_yaml(text).and_then(|mut value| {
        let invalid = |reason: String| SyntaxError::invalid("YAML", &reason, None);
        check_keys(&mut value, text).map_err(invalid)?;
        Ok(value)
    });
    checked.map_err(|as_yaml| as_json.unwrap_or(as_yaml).into_message_with_hint(text))
}

/// As [`parse`], for a document that holds free text. It refuses JSON that goes wrong at a curly quote, which
/// YAML would take for part of that text.
pub(crate) fn parse_with_free_text(text: &str) -> Result<Value> {
    let json = text.strip_prefix('\u{feff}').unwrap_or(text);
    if let Err(error @ SyntaxError { position: Some((line, column)), .. }) = parse_json(json)
        && let Some(line) = json.lines().nth((line as usize).saturating_sub(1))
        && line
            .get((column as usize).saturating_sub(1)..)
            .is_some_and(|rest| rest.starts_with(['\u{201c}', '\u{2018}']))
    {
        return Err(error.into_message_with_hint(json));
    }
    parse(text)
}

/// The message for text that is not the JSON it has to be.
pub(super) fn json_error(error: serde_json::Error) -> String {
    let position = Some((error.line() as u64, error.column().max(1) as u64));
    SyntaxError::invalid("JSON", &error.to_string(), position).into_message()
}

fn parse_json(text: &str) -> std::result::Result<Value, SyntaxError> {
    serde_json::from_str(text).map_err(|error| {
        let position = Some((error.line() as u64, error.column().max(1) as u64));
        // Nesting is all that `Value` can object to in JSON.
        if error.is_data() {
            return SyntaxError { position, reason: too_deep() };
        }
        SyntaxError::invalid("JSON", &error.to_string(), position)
    })
}

fn parse_yaml(text: &str) -> std::result::Result<Value, SyntaxError> {
    use serde_saphyr::Error;

    let options = serde_saphyr::options! {
        // `n` is a key here, and `no` or `off` may be a name.
        strict_booleans: true,
        // These are judged later, where the key is known and ignored keys are out of the way.
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        // The crate's own merging copies a mapping once for each merge around it.
        merge_keys: MergeKeyPolicy::AsOrdinary,
        ignore_binary_tag_for_string: true,
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! {
            max_total_replayed_events: MAX_ALIASED_EVENTS,
        },
        budget: serde_saphyr::budget! {
            max_depth: MAX_NESTING,
            max_total_scalar_bytes: MAX_EXPANDED_BYTES,
            max_recorded_anchor_events: MAX_ANCHORED_EVENTS,
            max_aliases: MAX_ALIASED_EVENTS,
            // The limits on the text and on aliases bound these already, and the defaults would
            // refuse a large `logit_bias`.
            max_nodes: usize::MAX,
            max_events: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_str_with_options(text, options).map(expand_merge_keys).map_err(|error| {
        let position = error.location().map(|at| (at.line(), at.column()));
        let reason = match error.original_error() {
            Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => too_deep(),
            Error::Budget { .. }
            | Error::AliasReplayLimitExceeded { .. }
            | Error::AliasReplayStackDepthExceeded { .. } => {
                "the config's anchors and aliases expand too far".to_owned()
            }
            Error::MultipleDocuments { .. } => {
                "the config must be a single YAML document".to_owned()
            }
            // The scanner runs ahead on brackets, and meets its own limit before ours.
            other if other.to_string().contains("recursion limit") => too_deep(),
            other => return SyntaxError::invalid("YAML", &other.to_string(), position),
        };
        SyntaxError { position, reason }
    })
}
