//! A sort for the places where speed matters little.
//!
//! The standard library's sort adds about 10 KB to the library for each type and comparison that it is used with.
//! This one adds a few hundred bytes. Neither allocates, and neither keeps the order of equal items.

use std::cmp::Ordering;

pub(crate) fn heapsort<T: Ord>(items: &mut [T]) {
    heapsort_by(items, T::cmp);
}

pub(crate) fn heapsort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let len = items.len();
    // The steps from `len` up build a heap with the largest item first. Each later one moves that item to its place.
    for step in (1..len + len / 2).rev() {
        let mut parent = step.saturating_sub(len);
        if step < len {
            items.swap(0, step);
        }
        let heap = &mut items[..step.min(len)];
        while 2 * parent + 1 < heap.len() {
            let mut child = 2 * parent + 1;
            if child + 1 < heap.len() && compare(&heap[child], &heap[child + 1]).is_lt() {
                child += 1;
            }
            if compare(&heap[parent], &heap[child]).is_ge() {
                break;
            }
            heap.swap(parent, child);
            parent = child;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_sorts_every_short_list_as_the_standard_library_does() {
        for len in 0..=6 {
            for code in 0..6u32.pow(len) {
                let mut items = Vec::from_iter((0..len).map(|place| code / 6u32.pow(place) % 6));
                let mut expected = items.clone();
                expected.sort();
                heapsort(&mut items);
                assert_eq!(items, expected);
            }
        }
    }
}
