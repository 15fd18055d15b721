// The twin of src/objective/terms/js.rs.
fn add_js_to_base(gain: f32, at: Point, sum: ptr<function, TermGradient>) {
    let t = at.ln_p - at.ln_q;
    let small = decay(-abs(t));
    add_part(gain * (max(t, 0.0) + ln_1p(small)), sum);
    (*sum).fall_by_ln_q += gain * select(small, 1.0, t >= 0.0) / (1.0 + small);
}
