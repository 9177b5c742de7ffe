use dwindle_codec::{Format, Level, compress, decompress, decompress_to};

#[test]
fn every_format_gives_the_input_back() {
    for len in [0u32, 1, 1000, 256 << 10, 512 << 10, 5_000_000] {
        let input: Vec<u8> = (0..len).map(|i| (i.wrapping_mul(i) >> 9) as u8).collect();
        for format in [Format::Zlib, Format::Zstd] {
            let (mut packed, mut streamed) = (Vec::new(), Vec::new());
            let written = compress(&input, format, Level::Default, &mut packed).unwrap();
            assert_eq!(written, packed.len() as u64);
            assert!(decompress(&packed, format, len.into()).unwrap() == input);
            decompress_to(&packed, format, len.into(), &mut streamed).unwrap();
            assert!(streamed == input);
        }
    }
}
