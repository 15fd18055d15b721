// A model's output layer. Each invocation multiplies one token's weights by the hidden state.

@group(0) @binding(0) var<storage, read> weights: array<vec4f>;
@group(0) @binding(1) var<storage, read> hidden: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> logits: array<f32>;

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let token = id.x;
    if token >= arrayLength(&logits) {
        return;
    }
    let width = arrayLength(&hidden);
    var sum = 0.0;
    // Keep loops short: Debian 12's lavapipe silently ends them after 65,535 iterations in all.
    for (var i = 0u; i < width; i++) {
        sum += dot(weights[token * width + i], hidden[i]);
    }
    logits[token] = sum;
}
