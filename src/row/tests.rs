//! Rows on which the tests of other layers compare an outline's answer with the exact one.

/// The recorded rows as they are, and in shapes that strain an outline's bounds, each with a temperature.
pub(crate) fn long_rows() -> impl Iterator<Item = (Vec<f32>, f64)> {
    const SHAPES: [fn(usize, f32) -> f32; 6] = [
        |_, logit| logit,
        |_, logit| (logit * 2.0).round() / 2.0,
        |id, logit| if id % 3 == 0 { f32::NEG_INFINITY } else { logit },
        |_, logit| logit - 900.0,
        |_, logit| logit.max(8.0),
        |id, logit| if id < 9000 { logit } else { f32::MIN },
    ];
    let rows = include_bytes!("../../data/smollm2.f32").chunks(49152 * size_of::<f32>());
    rows.cycle().zip(SHAPES.into_iter().cycle()).take(12).flat_map(|(bytes, shape)| {
        let logits = bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
        let row = Vec::from_iter(logits.enumerate().map(|(id, logit)| shape(id, logit)).skip(5));
        let scaled = |scale: f32| Vec::from_iter(row.iter().map(|logit| logit * scale));
        [(scaled(1e-9), 7e-10), (scaled(1e9), 1e9), (row.clone(), 0.4), (row, 1.0)]
    })
}
