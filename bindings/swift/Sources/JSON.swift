/// Just enough JSON to write a config without Foundation.
///
/// Every scalar is quoted. The library reads those, and so it is the one to judge a NaN or an
/// infinity. Scalars are numbers and this module's own names, so none needs escaping.
struct JSON: Hashable, CustomStringConvertible {
    typealias Fields = [String: (any CustomStringConvertible)?]

    let description: String

    /// Leaves out the fields that are nil.
    static func object(_ fields: Fields) -> JSON {
        let members = fields.compactMap { key, value in
            value.map { $0 is JSON ? "\"\(key)\":\($0)" : "\"\(key)\":\"\($0)\"" }
        }
        return JSON(description: "{\(members.sorted().joined(separator: ","))}")
    }

    static func list(_ items: [JSON]) -> JSON {
        JSON(description: "[\(items.map(\.description).joined(separator: ","))]")
    }
}
