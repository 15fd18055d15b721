use composimplex::{Decoder, Error, Snapshot};

#[test]
fn best_of_k_keeps_its_distribution() -> Result<(), Error> {
    let mut row = [2.0f32, 1.0, 0.0];
    Decoder::new("best_of_k")?.solve(&mut row)?;
    let snapshot = Snapshot::new(&row)?;

    insta::assert_snapshot!(snapshot.render(2, 4)?, @"
    0: 0.8723
    1: 0.0975
    rest: 0.0302
    ");
    snapshot.compare("0: 0.870\nrest: 0.130", 0.01)
}
