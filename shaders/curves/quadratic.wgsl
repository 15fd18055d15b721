// The twin of src/objective/terms/quadratic.rs.
fn add_quadratic(gain: f32, at: Point, sum: ptr<function, TermGradient>) {
    add_part(-gain * at.q, sum);
    (*sum).fall_by_q += gain;
}
