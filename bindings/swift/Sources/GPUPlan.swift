internal import CComposimplex

/// The buffers and dispatches that take a batch from logits to tokens on a device of yours.
///
/// It opens no device. It is immutable, so any number of tasks can share it.
public struct GPUPlan: Sendable {
    /// A storage buffer that every dispatch binds.
    public struct Buffer: Hashable, Sendable {
        /// What a buffer holds. It is no enum because later libraries may add more.
        public struct Role: Hashable, Sendable {
            fileprivate let constant: Int32

            /// What `writeStep` wrote.
            public static let parameters = Role(constant: CSX_GPU_BUFFER_PARAMETERS)
            public static let logits = Role(constant: CSX_GPU_BUFFER_LOGITS)
            /// It is bound even if the plan has no masks, and is then never read.
            public static let masks = Role(constant: CSX_GPU_BUFFER_MASKS)
            public static let results = Role(constant: CSX_GPU_BUFFER_RESULTS)
            /// It may start with any contents, and keeps nothing from step to step.
            public static let scratch = Role(constant: CSX_GPU_BUFFER_SCRATCH)
        }

        public let role: Role
        /// Its index in Metal, and its binding in group 0 elsewhere.
        public let binding: Int
        /// Its least size in bytes, for the most rows and offsets of 0.
        public let size: Int
        public let isReadOnly: Bool
        /// What to put in it, if it is an input of the trial.
        public let contents: [UInt8]?
    }

    /// One dispatch, of (`groups`, the step's rows, 1) workgroups. It must see the writes of the one before.
    public struct Dispatch: Hashable, Sendable {
        public let entryPoint: String
        /// The workgroups for each row.
        public let groups: Int
        /// A workgroup is (`workgroupSize`, 1, 1) threads.
        public let workgroupSize: Int
    }

    /// Every plan has the same bindings.
    public let buffers: [Buffer]
    /// In order. An entry point may come more than once.
    public let dispatches: [Dispatch]
    /// The most rows in a step.
    public let rows: Int
    /// The bytes from one row's result to the next.
    public let resultSize: Int
    /// How many candidates each row lists, or nil if the plan takes the whole step.
    public let candidateCount: Int?

    /// Nil for the trial.
    let options: GPUOptions?
    private let handle: Handle

    /// It serves these decoders, and any other that needs no more than they do.
    ///
    /// - Throws: `invalidConfig`, which names the setting, for a decoder that it cannot serve.
    public init(decoders: [TokenDecoder], options: GPUOptions) throws(ComposimplexError) {
        var plain = options.plain
        let handle = try Handle(free: csx_gpu_plan_free) { out, error in
            Handle.use(decoders.map { $0.handle }) { csx_gpu_plan_new($0, decoders.count, &plain, out, error) }
        }
        try self.init(handle, options: options)
    }

    private init(_ handle: Handle, options: GPUOptions?) throws(ComposimplexError) {
        var plan = csx_gpu_description()
        plan.struct_size = MemoryLayout<csx_gpu_description>.size
        try handle.call { csx_gpu_plan_describe($0, &plan, $1) }
        (buffers, dispatches) = handle.use { _ in
            (
                UnsafeBufferPointer(start: plan.buffers, count: plan.buffer_count).map(Buffer.init),
                UnsafeBufferPointer(start: plan.dispatches, count: plan.dispatch_count).map(Dispatch.init)
            )
        }
        (rows, resultSize) = (plan.rows, plan.result_size)
        candidateCount = plan.candidates == 0 ? nil : plan.candidates
        (self.handle, self.options) = (handle, options)
    }

    /// A plan whose buffers come with their contents. Run it once for all its rows, and give what it leaves to
    /// ``checkTrial(logits:results:)`` before you trust a driver.
    public static func trial() throws(ComposimplexError) -> GPUPlan {
        try GPUPlan(Handle(free: csx_gpu_plan_free, make: csx_gpu_plan_new_trial), options: nil)
    }

    /// - Throws: `backendUnavailable`, which names the problem, if the answers are not the CPU's.
    public static func checkTrial(
        logits: UnsafeRawBufferPointer, results: UnsafeRawBufferPointer
    ) throws(ComposimplexError) {
        try check { csx_gpu_trial_check(logits.baseAddress, logits.count, results.baseAddress, results.count, $0) }
    }

    /// Writes one step's parameters for a sampler in each row, and returns how many bytes to upload.
    ///
    /// - Parameters:
    ///   - samplers: They accept nothing yet.
    ///   - parameters: As large as the plan's buffer for them. It may be mapped device memory.
    ///   - logitsOffset: The entries from the start of the logits' binding to the first row.
    ///   - maskOffset: The words from the start of the masks' binding to the first mask.
    @discardableResult
    public func writeStep(
        for samplers: [SequenceSampler], into parameters: UnsafeMutableRawBufferPointer, logitsOffset: Int = 0,
        maskOffset: Int = 0
    ) throws(ComposimplexError) -> Int {
        let call = BatchCall(source: .samplers(samplers.map { $0.handle }), outputs: .tokenOnly, options: .init())
        return try writeStep(call, rows: samplers.count, parameters, logitsOffset, maskOffset)
    }

    /// The same for a decoder in each row, and where each row's sequence stands.
    @discardableResult
    public func writeStep(
        for decoders: [TokenDecoder], states: [RowState] = [], into parameters: UnsafeMutableRawBufferPointer,
        logitsOffset: Int = 0, maskOffset: Int = 0
    ) throws(ComposimplexError) -> Int {
        let source = BatchCall.Source.decoders(decoders.map { $0.handle })
        let call = BatchCall(source: source, states: states, outputs: .tokenOnly, options: .init())
        return try writeStep(call, rows: decoders.count, parameters, logitsOffset, maskOffset)
    }

    private func writeStep(
        _ call: BatchCall, rows: Int, _ parameters: UnsafeMutableRawBufferPointer, _ logitsOffset: Int,
        _ maskOffset: Int
    ) throws(ComposimplexError) -> Int {
        var (step, size) = (csx_gpu_step(), 0)
        step.struct_size = MemoryLayout<csx_gpu_step>.size
        (step.rows, step.logits_offset, step.mask_offset) = (rows, logitsOffset, maskOffset)
        let refusal = try call.withSettings(rows: rows) { settings in
            withUnsafePointer(to: settings) { settings in
                step.settings = settings
                return failure { error in
                    handle.use {
                        csx_gpu_plan_write_step($0, &step, parameters.baseAddress, parameters.count, &size, error)
                    }
                }
            }
        }
        if let refusal { throw refusal }
        return size
    }
}

extension GPUPlan.Buffer {
    fileprivate init(_ buffer: csx_gpu_buffer) {
        role = Role(constant: buffer.role)
        binding = Int(buffer.binding)
        size = buffer.size
        isReadOnly = buffer.is_read_only != 0
        contents = buffer.contents.map { Array(UnsafeRawBufferPointer(start: $0, count: buffer.size)) }
    }
}

extension GPUPlan.Dispatch {
    fileprivate init(_ dispatch: csx_gpu_dispatch) {
        entryPoint = String(cString: dispatch.entry_point)
        groups = Int(dispatch.groups)
        workgroupSize = Int(dispatch.workgroup_size)
    }
}
