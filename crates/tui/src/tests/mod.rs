mod driver;
mod list;
mod reader;
mod samples;
mod screens;
