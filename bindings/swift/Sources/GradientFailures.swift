/// What gradients have thrown lately. A callback can hand back only a number, which the library quotes in
/// the row's message; so a call finds its own error, whatever others run beside it.
enum GradientFailures {
    private static let kept: Int32 = 1024
    private static let log = Locked((latest: Int32(0), causes: [Int32: (number: Int32, text: String)]()))

    static func add(_ error: any Error) -> Int32 {
        let text = "\(error)"
        return log.use { log in
            log.latest = log.latest % .max + 1
            log.causes[log.latest % kept] = (log.latest, text)
            return log.latest
        }
    }

    /// Adds the error that `message` quotes by number.
    static func explain(_ message: String) -> String {
        let words = message.split(separator: " ")
        guard words.dropLast().last == "returned", let number = words.last.flatMap({ Int32($0) }),
            let cause = log.use({ $0.causes[number % kept] }), cause.number == number
        else { return message }
        return (words.dropLast(2) + ["threw", cause.text[...]]).joined(separator: " ")
    }
}
