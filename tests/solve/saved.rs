//! Saved samplers.

use composimplex::{Decoder, Role, Sampler};

use crate::common::*;

const ROW: [f32; 10] = [2.0, 1.5, 1.0, 0.5, 0.0, 0.25, 1.25, -1.0, 0.75, 1.75];

fn take(sampler: &mut Sampler, count: usize) -> Vec<u32> {
    Vec::from_iter((0..count).map(|_| sampler.next(&ROW).unwrap()))
}

/// Seed 7 after the prompt [9, 8], in format 1. `state` is a member and feedback.
fn format_1(state: [u64; 8]) -> Vec<u8> {
    let words =
        [&[u64::from_le_bytes(*b"csxseq\x01\0"), 7, 2, 2, u64::MAX][..], &state, &state].concat();
    words.iter().flat_map(|word| word.to_le_bytes()).chain([9, 0, 0, 0, 8, 0, 0, 0]).collect()
}

fn prompted(decoder: &Decoder) -> Sampler {
    let mut sampler = Sampler::new(decoder, 7);
    sampler.extend(&[9, 8], Role::Prompt).unwrap();
    sampler
}

#[test]
fn format_1_goes_on_and_undoes_what_it_can() {
    let plain = decoder("presence_penalty: 1");
    let mut loaded = Sampler::load(&plain, &format_1([0; 8])).unwrap();
    assert_eq!(take(&mut loaded, 20), take(&mut prompted(&plain), 20));
    loaded.undo(21).unwrap();
    assert_eq!((loaded.accepted(), loaded.prompt_length(), loaded.step()), (&[9][..], 1, 1));

    let mirostat = decoder("mirostat: 2");
    let mut loaded =
        Sampler::load(&mirostat, &format_1([0, 0, 0, 0, 0, 1, 10f64.to_bits(), 0])).unwrap();
    assert_eq!(take(&mut loaded, 20), take(&mut prompted(&mirostat), 20));
    assert!(loaded.undo(21).unwrap_err().to_string().contains("release 1.1"));
    loaded.undo(20).unwrap();
}

#[test]
fn format_1_is_read_whole_or_refused() {
    let decoder = decoder("mirostat: 2");
    let saved = format_1([4, 1, 0.5f64.to_bits(), 1f64.to_bits(), 0, 1, 10f64.to_bits(), 0]);
    Sampler::load(&decoder, &saved).unwrap();
    assert!((0..saved.len()).all(|length| Sampler::load(&decoder, &saved[..length]).is_err()));
    for word in [0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 21] {
        let mut damaged = saved.clone();
        damaged[8 * word + 7] ^= 0xbf;
        assert!(Sampler::load(&decoder, &damaged).is_err(), "word {word}");
    }
}

#[test]
fn format_2_has_the_documented_words() {
    const OPEN: u64 = u64::MAX;
    let words = [
        &[u64::from_le_bytes(*b"csxseq\x02\0"), 2, 0][..],
        &[7, 7, 0, 2, 0, 0, 0, 0, 0, 0, 0],
        &[0; 3],
        &[u64::MAX, 0, 0, 0, 0, 0, 0, 0, 0],
        &[1, 0, 7, 7, 0, OPEN, 0, 0, 0, 0, 0, 0, 0],
        &[0],
    ]
    .concat();
    let body = Vec::from_iter(
        words.iter().flat_map(|word| word.to_le_bytes()).chain([9, 0, 0, 0, 8, 0, 0, 0]),
    );
    let halve = |crc: u32, _| crc >> 1 ^ if crc & 1 == 1 { 0xedb8_8320 } else { 0 };
    let crc = !body.iter().fold(u32::MAX, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), halve));
    assert_eq!(prompted(&decoder("{}")).save(), [&body[..], &crc.to_le_bytes()].concat());
}

#[test]
fn saving_between_a_draw_and_its_acceptance_changes_nothing() {
    let (plain, greedy) = (decoder("{}"), decoder("greedy"));
    let mut with_an_open_prompt = Sampler::new(&plain, 7);
    with_an_open_prompt.accept(9).unwrap();
    let member = Sampler::spread(&greedy, 7, 1, 8).unwrap();
    for (decoder, mut sampler) in [(&plain, with_an_open_prompt), (&greedy, member)] {
        let token = sampler.sample(&ROW).unwrap();
        let mut loaded = Sampler::load(decoder, &sampler.save()).unwrap();
        sampler.accept(token).unwrap();
        loaded.accept(token).unwrap();
        assert_eq!(loaded.save(), sampler.save());
    }
}

#[test]
fn no_flipped_bit_and_no_cut_goes_unnoticed() {
    let decoder = decoder("adaptive_p: 0.3");
    let mut sampler = Sampler::spread(&decoder, 7, 1, 64).unwrap();
    take(&mut sampler, 5);
    sampler.sample(&ROW).unwrap();
    let saved = sampler.save();
    assert_eq!(Sampler::load(&decoder, &saved).unwrap().save(), saved);
    assert!((0..saved.len()).all(|length| Sampler::load(&decoder, &saved[..length]).is_err()));
    for bit in 0..8 * saved.len() {
        let mut damaged = saved.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert!(
            Sampler::load(&decoder, &damaged).unwrap_err().to_string().contains("damaged"),
            "bit {bit}"
        );
    }
}
