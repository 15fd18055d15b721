//! Composable decoding.
mod config;
