/// Just enough JSON to write a config without Foundation.
///
/// Every scalar but a token id is quoted. The library reads those, and so it is the one to judge a NaN or an
/// infinity.
struct JSON: Hashable, CustomStringConvertible {
    typealias Fields = [String: (any CustomStringConvertible)?]

    let description: String

    /// Leaves out the fields that are nil.
    static func object(_ fields: Fields) -> JSON {
        let members = fields.compactMap { key, value in value.map { "\"\(key)\":\(written($0))" } }
        return JSON(description: "{\(members.sorted().joined(separator: ","))}")
    }

    static func list(_ items: [some CustomStringConvertible]) -> JSON {
        JSON(description: "[\(items.map(written).joined(separator: ","))]")
    }

    static func sequences(_ sequences: [[Int32]]) -> JSON { list(sequences.map { list($0) }) }

    private static func written(_ value: any CustomStringConvertible) -> String {
        if value is JSON || value is Int32 { return value.description }
        var text = "\""
        for scalar in value.description.unicodeScalars {
            if scalar < " " || scalar == "\"" || scalar == "\\" {
                text += "\\u00" + (scalar.value < 16 ? "0" : "") + String(scalar.value, radix: 16)
            } else {
                text.unicodeScalars.append(scalar)
            }
        }
        return text + "\""
    }
}
