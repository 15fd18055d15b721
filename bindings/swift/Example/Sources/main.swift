// Draws a token from each recorded row with Best-of-K, in one call.

import Composimplex
import Foundation

guard CommandLine.arguments.count == 2 else {
    print("Give the path of data/smollm2.f32")
    exit(1)
}
let file = try Data(contentsOf: URL(fileURLWithPath: CommandLine.arguments[1]))
let vocabulary = 49152

let decoder = try TokenDecoder(DecoderConfig(preset: .bestOfK, threads: 1))
let rows = try file.withUnsafeBytes { bytes in
    let logits = bytes.bindMemory(to: Float.self)
    return try decoder.run(
        logits, layout: BatchLayout(vocabulary: vocabulary),
        states: (0..<logits.count / vocabulary).map { RowState(seed: UInt64($0)) },
        outputs: RowOutputs(token: true, metrics: true))
}
for (index, row) in try rows.map({ try $0.get() }).enumerated() {
    guard let token = row.token, let metrics = row.metrics else { continue }
    let figures = String(format: "ln q %.2f, %.1f effective choices", token.logProbability, metrics.effectiveChoices)
    print("row \(index): token \(token.id), \(figures)")
}
