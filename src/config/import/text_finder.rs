//! Finds up to 64 short texts in a token's piece all at once. A set of texts is a word, with a bit for each.

/// Which of the texts a token's *piece* (its bytes) holds or starts.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Found {
    /// Whether it holds any of them whole.
    pub holds_one: bool,
    /// Pairs of a length n and a set of texts whose first n bytes end the piece. Texts that the piece holds
    /// whole are left out.
    pub started: Vec<(usize, u64)>,
}

pub(super) struct TextFinder {
    /// One entry for each byte position in a text.
    places: Vec<Place>,
}

#[derive(Clone)]
struct Place {
    /// For each byte, the texts that have it here.
    having: [u64; 256],
    /// The texts that end here.
    ending: u64,
}

impl TextFinder {
    pub const BYTES_FOR_EACH_PLACE: usize = size_of::<Place>();

    /// No text may be empty.
    pub fn new(texts: &[&[u8]]) -> Self {
        let longest = texts.iter().map(|text| text.len()).max().unwrap_or(0);
        let mut places = vec![Place { having: [0; 256], ending: 0 }; longest];
        for (index, text) in texts.iter().enumerate() {
            for (place, &byte) in places.iter_mut().zip(*text) {
                place.having[usize::from(byte)] |= 1 << index;
            }
            places[text.len() - 1].ending |= 1 << index;
        }
        Self { places }
    }

    pub fn find(&self, piece: &[u8], found: &mut Found) {
        let mut held = 0;
        found.started.clear();
        for start in 0..piece.len() {
            let (rest, mut matching) = (&piece[start..], u64::MAX);
            for (place, &byte) in self.places.iter().zip(rest) {
                matching &= place.having[usize::from(byte)];
                held |= matching & place.ending;
                if matching == 0 {
                    break;
                }
            }
            if matching != 0 {
                found.started.push((rest.len(), matching));
            }
        }
        found.started.retain_mut(|(_, texts)| {
            *texts &= !held;
            *texts != 0
        });
        found.holds_one = held != 0;
    }
}
