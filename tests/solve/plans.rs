//! What a GPU plan describes and refuses. None of this needs a device.

use composimplex::{
    BufferRole, Decoder, Error, ErrorKind, GpuOffsets, GpuOptions, GpuPlan, GpuResult, GpuRow,
    Sampler, ShaderLanguage,
};

use crate::common::decoder;

const VOCAB: usize = 151_936;

fn plan_of(config: &str, set: impl FnOnce(&mut GpuOptions)) -> Result<GpuPlan, Error> {
    let mut options = GpuOptions::new(64, VOCAB);
    set(&mut options);
    GpuPlan::new([&decoder(config)], options)
}

fn write(plan: &GpuPlan, rows: Vec<GpuRow<'_>>) -> Result<usize, Error> {
    let size = plan.buffers().find(|buffer| buffer.role == BufferRole::Parameters).unwrap().size;
    plan.write_step(rows, GpuOffsets::default(), &mut vec![0; size])
}

#[test]
fn common_decoders_take_few_dispatches() {
    let dispatches = |config| plan_of(config, |_| ()).unwrap().dispatches().count();
    let short = [
        "greedy",
        "{temperature: 0, top_p: 0.9}",
        "temperature: 0.7",
        "best_of_k",
        "{top_k: 512, top_p: 0.9}",
    ];
    assert_eq!(short.map(dispatches), [3; 5]);
    assert_eq!(
        GpuPlan::new(&short.map(decoder), GpuOptions::new(5, VOCAB)).unwrap().dispatches().count(),
        3
    );
    assert_eq!(["top_p: 0.9", "min_p: 0.1"].map(dispatches), [10, 4]);
}

#[test]
fn passes_over_a_wide_row_do_not_grow_with_the_steps() {
    let passes = |steps: u32| {
        let plan = plan_of(
            &format!("{{preset: best_of_k, support: full, optimizer: {{steps: {steps}}}}}"),
            |_| (),
        );
        plan.unwrap().dispatches().filter(|dispatch| dispatch.groups > 1).count()
    };
    assert_eq!([1, 10_000].map(passes), [3, 3]);
}

#[test]
fn a_token_takes_few_bytes_each_way() {
    let rule = "{type: top_p, value: 0.9}";
    let longest = format!("{{preset: best_of_k, support: [{}]}}", [rule; 16].join(", "));
    let plan = plan_of(&longest, |_| ()).unwrap();
    assert!(write(&plan, vec![GpuRow::of_decoder(&decoder(longest), 1, 2)]).unwrap() < 512);
    assert_eq!(plan.result_size(), 32);
}

#[test]
fn what_the_shaders_lack_is_refused_by_name_and_served_by_a_list_if_top_k_leads() {
    for (keys, name) in [
        ("xtc: {probability: 0.5}", "xtc"),
        ("mirostat: {}", "mirostat"),
        ("adaptive_p: {target: 0.5}", "adaptive_p"),
        ("dynamic_temperature: {range: 0.5}", "dynamic_temperature"),
        ("top_p: 0.5, min_keep: 3", "min_keep"),
        ("temperature: 1e-20", "1e-12 to 1e12"),
    ] {
        let (alone, led) = (format!("{{{keys}}}"), format!("{{top_k: 40, {keys}}}"));
        for (config, advice) in
            [(&alone, "with a leading top_k"), (&led, "stops at the candidates")]
        {
            let error = plan_of(config, |_| ()).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidConfig);
            assert!(
                error.to_string().contains(name) && error.to_string().contains(advice),
                "{error}"
            );
        }
        let listing = |config| plan_of(config, |options| options.candidates = Some(0));
        assert!(listing(&alone).unwrap_err().to_string().contains("leading top_k"));
        let plan = listing(&led).unwrap();
        assert_eq!(
            (plan.candidates(), plan.result_size(), plan.dispatches().count()),
            (40, 336, 2)
        );
    }
    for name in ["top_h", "top_n_sigma"] {
        assert!(plan_of(&format!("{name}: 0.5"), |_| ()).unwrap_err().to_string().contains(name));
    }
    let custom = crate::custom::with("regularizers: [kl, custom]", |_, _| Some(0.0));
    assert!(
        GpuPlan::new([&custom], GpuOptions::new(1, 9)).unwrap_err().to_string().contains("custom")
    );
}

#[test]
fn sizes_past_the_limits_are_refused() {
    let changes: [fn(&mut GpuOptions); 9] = [
        |options| options.rows = 0,
        |options| options.rows = 65_536,
        |options| options.rows = 5_000,
        |options| options.vocab = (1 << 22) + 1,
        |options| options.width = Some(VOCAB - 1),
        |options| options.stride = Some(usize::MAX),
        |options| options.mask_stride = Some(1),
        |options| options.candidates = Some(513),
        |options| (options.candidates, options.overwrite) = (Some(0), true),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        assert_eq!(
            plan_of("greedy", change).unwrap_err().kind(),
            ErrorKind::InvalidArgument,
            "{index}"
        );
    }
    assert!(GpuPlan::new(&[] as &[Decoder], GpuOptions::new(1, 9)).is_err());
}

#[test]
fn a_step_takes_any_decoder_that_its_plan_has_room_for() {
    let plan = plan_of("{top_k: 40, presence_penalty: 1}", |options| {
        (options.rows, options.history) = (2, Some(4))
    })
    .unwrap();
    let refusal = |config: &str, history: Option<&[u32]>| {
        let (first, second) = (decoder("greedy"), decoder(config));
        let row = GpuRow::of_decoder(&second, 0, 0);
        let row = if let Some(history) = history { row.history(history) } else { row };
        write(&plan, vec![GpuRow::of_decoder(&first, 0, 0), row])
            .err()
            .map(|error| error.to_string())
    };
    assert_eq!(refusal("{top_k: 7, frequency_penalty: 1}", Some(&[1, 2, 3, 4])), None);
    for (config, history, cause) in [
        ("top_k: 41", None, "needs more than"),
        ("presence_penalty: 1", None, "gives none"),
        ("presence_penalty: 1", Some(&Vec::from_iter(0..20)[..]), "too small"),
        ("logit_bias: {151936: 1}", None, "outside the vocabulary"),
    ] {
        let message = refusal(config, history).expect(config);
        assert!(message.starts_with("row 1: ") && message.contains(cause), "{message}");
    }
}

#[test]
fn a_result_that_no_device_wrote_is_not_accepted() {
    let mut sampler = Sampler::new(&decoder("best_of_k"), 1);
    for byte in [0, 0xff] {
        let error = sampler.accept_gpu(&GpuResult::read(&[byte; 32]).unwrap()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    }
    assert!(sampler.accepted().is_empty() && GpuResult::read(&[0; 31]).is_err());
}

#[test]
fn every_build_has_wgsl() {
    assert!(
        str::from_utf8(GpuPlan::shader(ShaderLanguage::Wgsl).unwrap())
            .unwrap()
            .contains("fn scan_tiles(")
    );
    assert_eq!(GpuPlan::shader(ShaderLanguage::SpirV).is_ok(), cfg!(feature = "native-shaders"));
}
