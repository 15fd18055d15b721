//! A table of eight words that stays in a register.

use fearless_simd::{u8x32, u32x8};

use super::vectors::*;

pub(crate) type Table = [u32; 8];

/// Gives each lane the entry of `table` at its index's lowest three bits.
#[inline(always)]
pub(crate) fn look_up<S: Simd>(table: &Table, indices: u32x16<S>) -> u32x16<S> {
    let simd = indices.token();
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        return x86::look_up_avx512(avx512, table, indices.to_array()).simd_into(simd);
    } else if let Some(avx2) = simd.level().as_avx2() {
        return x86::look_up_avx2(avx2, table, indices.to_array()).simd_into(simd);
    }
    let table = u32x8::load_array_ref(simd, table);
    let (low, high) = ((indices & 7) * 0x0404_0404 + u32::from_ne_bytes([0, 1, 2, 3])).split();
    let (low, high): (u8x32<S>, u8x32<S>) = (low.bitcast(), high.bitcast());
    table.swizzle_dyn(low).combine(table.swizzle_dyn(high))
}

/// The portable layer shuffles only bytes, and x86 shuffles words in one instruction.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m256i, _mm256_permutevar8x32_epi32, _mm512_permutexvar_epi32};

    use bytemuck::cast;

    fearless_simd::kernel!(
        #[inline(always)]
        pub(super) fn look_up_avx512(_level: Avx512, table: &[u32; 8], at: [u32; 16]) -> [u32; 16] {
            cast(_mm512_permutexvar_epi32(cast(at), cast([*table; 2])))
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub(super) fn look_up_avx2(_level: Avx2, table: &[u32; 8], at: [u32; 16]) -> [u32; 16] {
            let ([low, high], table): ([__m256i; 2], _) = (cast(at), cast(*table));
            cast([
                _mm256_permutevar8x32_epi32(table, low),
                _mm256_permutevar8x32_epi32(table, high),
            ])
        }
    );
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::{Level, dispatch, simd};

    #[simd]
    fn check<S: Simd>(simd: S) {
        let table: Table = std::array::from_fn(|index| 0x0403_0201 + 0x1010_1010 * index as u32);
        let indices: [u32; LANES] = std::array::from_fn(|lane| !(lane as u32 * 0x0123_4567));
        let found = look_up(&table, u32x16::load_array_ref(simd, &indices));
        assert_eq!(found.to_array(), indices.map(|index| table[index as usize % 8]));
    }

    #[test]
    fn every_level_reads_the_same_entries() {
        for level in Level::available() {
            dispatch!(level, simd => check(simd));
        }
    }
}
