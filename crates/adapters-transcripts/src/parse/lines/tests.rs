use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::testing::Home;

/// The `v` of each record, and the numbers of the lines that were reported.
fn values(bytes: &[u8]) -> (String, Vec<u64>) {
    let compressed = zstd::encode_all(bytes, 1).unwrap();
    let plain = values_in("a.jsonl", bytes);
    assert_eq!(values_in("a.jsonl.zst", &compressed), plain);
    plain
}

fn values_in(name: &str, bytes: &[u8]) -> (String, Vec<u64>) {
    let home = Home::new();
    let mut values = String::new();
    let mut problems = ReadProblems::default();
    let file = SourceFile::find(home.write(name, bytes), &mut problems).unwrap();
    let mut lines = Lines {
        path: file.path.as_path().into(),
        problems: &mut problems,
        visit: &mut |record, _| {
            values.push_str(&record.fields.str("v"));
            Verdict::Used
        },
        limit: 100,
        line_start: LineStart::default(),
        split_record: None,
    };
    lines.read(&file).unwrap();
    let problems = problems.into_reading().problems;
    (
        values,
        problems.iter().map(|it| it.line.unwrap_or(0)).collect(),
    )
}

#[test]
fn only_damaged_records_are_lost_and_each_is_reported() {
    let oversized = format!("A\n{{\"v\":\"{}\"}}\nB\n", "x".repeat(200));
    let padded = format!("A\n{}B\n", "\0".repeat(200));
    for (input, expected, reported) in [
        ("A\nB", "ab", &[][..]),
        ("\u{feff}A\r\n\r\nB\r\n", "ab", &[]),
        ("\0\0A\0\nB\0\0A\n\0\0", "aba", &[]),
        ("AB\n", "ab", &[]),
        ("{\"v\":\"1\u{2028}2\"}\n", "1\u{2028}2", &[]),
        ("A\n{\"v\":\"still writ", "a", &[]),
        ("A\n{\"still\":B", "a", &[]),
        ("A\nzsh: killed\nB\n", "ab", &[2]),
        ("[1]\n7\nA\nnot a record", "a", &[1, 2, 4]),
        ("{\"v\":\"cut \\\"{AB\n", "ab", &[1]),
        ("A{\"v\":\"cut\nB\n", "ab", &[1]),
        ("{\"v\":\"cut{\"v\":\"}\\\"\\\\\"}\n", "}\"\\", &[1]),
        ("A\n{\"v\":\"1\n\n2\t\"}\nB\n", "a1\n\n2\tb", &[2]),
        ("{\"v\":\"raw\u{1b}\",\"in\":[{}]}\n", "raw\u{1b}", &[1]),
        ("{\"v\":\"cut\n\nkilled\n{\"v\":\"cut\nA\n", "a", &[1, 3, 4]),
        ("{\"v\":\"cut\n{\"v\":\"1\n2\"}\n", "1\n2", &[1, 2]),
        ("A{\"v\":\"still writ", "a", &[]),
        ("A\n{\"v\":\"crash\0\0", "a", &[2]),
        ("{\"v\":\"crash\0\0A", "a", &[1]),
        (&padded, "ab", &[]),
        (&oversized, "ab", &[2]),
    ] {
        let bytes = input
            .replace('A', r#"{"v":"a"}"#)
            .replace('B', r#"{"v":"b"}"#);
        let expected = (expected.to_owned(), reported.to_vec());
        assert_eq!(values(bytes.as_bytes()), expected, "{input:?}");
    }
    assert_eq!(
        values(b"{\"v\":\"w\xe9ek\"}\n"),
        ("w\u{fffd}ek".into(), vec![1])
    );
}

#[test]
fn a_long_line_is_measured_without_being_buffered() {
    let home = Home::new();
    let mut problems = ReadProblems::default();
    let path = home.write("a.jsonl", "x".repeat(5000) + "\nnext\n");
    let file = SourceFile::find(path, &mut problems).unwrap();
    let mut input = Input::open(&file, LineStart::default(), 1600).unwrap();
    assert!(matches!(input.line(), Ok(Some(Line::TooLong))));
    assert!(input.line.capacity() < 400);
    assert!(matches!(input.line(), Ok(Some(Line::Whole(b"next\n")))));
    assert_eq!(input.next.offset, 5006);
}

#[test]
fn lines_within_and_across_buffers_keep_their_bytes_and_offsets() {
    let lines: Vec<_> = (0..60).map(|it| "x".repeat(it * 97) + "\n").collect();
    let (home, text) = (Home::new(), lines.concat());
    let compressed = zstd::encode_all(text.as_bytes(), 1).unwrap();
    for path in [
        home.write("a.jsonl", &text),
        home.write("a.jsonl.zst", compressed),
    ] {
        let file = SourceFile::find(path, &mut ReadProblems::default()).unwrap();
        let mut input = Input::open(&file, LineStart::default(), 8000).unwrap();
        let mut offset = 0;
        for line in &lines {
            assert!(matches!(input.line(), Ok(Some(Line::Whole(it))) if it == line.as_bytes()));
            offset += line.len() as u64;
            assert_eq!(input.next.offset, offset);
        }
        assert!(matches!(input.line(), Ok(None)));
    }
}

#[test]
fn a_file_of_garbage_is_summarized() {
    let (_, reported) = values("garbage\n".repeat(1000).as_bytes());
    assert_eq!(reported.len(), 21);
}

#[test]
fn a_broken_compressed_file_is_reported_and_retried() {
    let home = Home::new();
    let mut problems = ReadProblems::default();
    let file = SourceFile::find(home.write("a.jsonl.zst", "not zstd"), &mut problems).unwrap();
    read(&file, &mut problems, |_, _| Verdict::Used).unwrap();
    let reading = problems.into_reading();
    assert!(reading.incomplete && reading.problems.len() == 1);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_intact_record_is_recovered_after_any_garbage(debris in r#"[{}\[\]"\\:,é\x00 1]{0,30}"#) {
        let (values, _) = values(format!("{debris}{{\"v\":\"{{x\\\"\"}}\n").as_bytes());
        prop_assert_eq!(values, "{x\"");
    }
}
