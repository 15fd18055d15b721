# After: library
# Without the gpu feature: no wgpu, under 3 MB stripped, and a clear refusal of `backend: gpu`.
dependencies=$(cargo tree --locked --no-default-features --edges normal)
[[ $dependencies != *wgpu* ]]

# The full build has compiled most of the dependencies.
if [ -d target/release ] && [ ! -d target/cpu-only ]; then
    mkdir target/cpu-only
    cp -a target/release target/cpu-only
fi
make CARGO_TARGET_DIR=target/cpu-only CARGO_FLAGS=--no-default-features "$BUILD/gpu-client"
"$BUILD/gpu-client" absent

strip -o "$BUILD/stripped.so" target/cpu-only/release/libcomposimplex.so
bytes=$(stat -c %s "$BUILD/stripped.so")
echo "The CPU-only library is $bytes bytes stripped."
[ "$bytes" -lt 3000000 ]

# For the same bits everywhere, no dependency may call the system's maths either. The shader compiler does,
# so only this build can show it.
[[ $(readelf -d "$BUILD/stripped.so") != *libm.so* ]]
