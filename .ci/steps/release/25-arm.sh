source .ci/cross-tools.sh
rust_for_arm

# Parsing has no vector code, and the hashes hold ARM to the draws whose laws x86 has tested.
make test-arm SKIP_TESTS='config::tests:: draws_follow_q the_text_follows_q'
