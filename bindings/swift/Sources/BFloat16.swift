/// A bfloat16 logit, as MLX models give them. It only stores: convert it to `Float` for arithmetic.
public struct BFloat16: Logit, Sendable {
    public static var logitFormat: LogitFormat { .bfloat16 }

    /// The upper 16 bits of the `Float` with the same value.
    public var bitPattern: UInt16

    public init(bitPattern: UInt16) { self.bitPattern = bitPattern }

    /// Rounds to the nearest, and a tie to the even one.
    public init(_ value: Float) {
        let bits = (value.isNaN ? Float.nan : value).bitPattern
        bitPattern = UInt16((bits + 0x7fff + (bits >> 16 & 1)) >> 16)
    }
}

extension Float {
    public init(_ value: BFloat16) { self.init(bitPattern: UInt32(value.bitPattern) << 16) }
}
