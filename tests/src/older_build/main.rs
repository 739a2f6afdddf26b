//! Stands in for older builds of VS Code's Agent Host.

fn main() {}
