//! The conditions table, as tools save it and as it may be wrong.

use crate::fixture::*;
use arrow_array::types::Float32Type;
use arrow_array::{ArrayRef, Float64Array, Int64Array, ListArray, RecordBatch, UInt32Array};
use arrow_schema::DataType;
use cessy_core::{Backend, Pipeline, Result, SimdLevel, to_parquet};
use cessy_strip::simulation::Format;
use std::sync::Arc;

fn load(file: Vec<u8>) -> Result<Pipeline> {
    pipeline(file, &[], Backend::Cpu(SimdLevel::best()))
}

#[test]
fn widths_and_orders_do_not_matter() {
    let reversed = UInt32Array::from_iter_values((0..CABLES.len() as u32).rev());
    let resaved = columns().into_iter().rev().map(|(name, column)| {
        let wider = match name {
            "noise" => DataType::new_fixed_size_list(DataType::Int64, 256, true),
            "gain" | "bad_strips" => DataType::new_large_list(DataType::Float64, true),
            "det_id" | "inv_thickness" => DataType::Float64,
            _ => DataType::Int64,
        };
        (
            name,
            arrow_cast::cast(&arrow_select::take::take(&column, &reversed, None).unwrap(), &wider)
                .unwrap(),
        )
    });
    let samples = Samples::from_iter((0..768).step_by(3).map(|strip| ((100, strip), 90)));
    let events = [event(&buffers(&samples, Format::default()))];
    let clean = tables(&load(to_parquet(columns())).unwrap(), &events);
    assert!(clean[1].num_rows() > 100);
    assert_eq!(tables(&load(to_parquet(resaved)).unwrap(), &events), clean);
}

#[test]
fn a_wrong_table_is_named_with_the_cause() {
    let refuses = |file, cause: &str| {
        let message = load(file).err().expect(cause).to_string();
        assert!(
            message.starts_with("strip_channels.parquet: ") && message.contains(cause),
            "{message}"
        );
    };
    let all = |value| Arc::new(Int64Array::from(vec![value; CABLES.len()])) as ArrayRef;
    let lists = |values: &[f32]| -> ArrayRef {
        let rows = CABLES.map(|_| Some(values.iter().copied().map(Some)));
        Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(rows))
    };
    let thicknesses =
        Arc::new(Float64Array::from_iter_values((1..=CABLES.len()).map(|i| i as f64)));
    for (name, column, cause) in [
        ("fed", all(Some(1200)), "FED 1200, channel 0 is not a strip channel"),
        ("fed", all(Some(70_000)), "column `fed`"),
        ("fed", all(None), "column `fed` has a missing value"),
        ("channel", all(Some(3)), "has two rows"),
        ("apv_pair", all(Some(3)), "apv_pair 3"),
        ("apv_pair", all(Some(0)), "pair 0 of det_id 100 is cabled twice"),
        ("inv_thickness", thicknesses, "det_id 100 disagree"),
        ("module_bad", all(Some(1)), "no channel of a good module"),
        ("noise", all(Some(50)), "not lists"),
        ("noise", lists(&[50.0; 255]), "255 noise values"),
        ("noise", lists(&[512.0; 256]), "a noise of 512"),
        ("noise", lists(&[4.4; 256]), "not a whole number"),
        (
            "channel",
            arrow_cast::cast(&Float64Array::from(vec![4.5; 9]), &DataType::Decimal128(5, 1))
                .unwrap(),
            "not a whole number",
        ),
        ("gain", lists(&[1.0, 0.0]), "gains [1.0, 0.0]"),
        ("bad_strips", lists(&[256.0]), "column `bad_strips`"),
    ] {
        let others = || columns().into_iter().filter(|(other, _)| *other != name);
        refuses(to_parquet(others()), &format!("column `{name}` is missing"));
        refuses(to_parquet(others().chain([(name, column)])), cause);
    }
    refuses(to_parquet(columns())[..500].to_vec(), "Parquet");
}

#[test]
fn a_damaged_file_loads_or_is_named() {
    let rows = RecordBatch::try_from_iter(columns()).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(Vec::new(), rows.schema(), None).unwrap();
    writer.write(&rows).unwrap();
    let sound = writer.into_inner().unwrap();
    let errors = (0..sound.len()).step_by(3).filter_map(|at| {
        let mut damaged = sound.clone();
        damaged[at] ^= 1 << (at % 8);
        load(damaged).err()
    });
    let messages = Vec::from_iter(errors.map(|error| error.to_string()));
    assert!(
        messages.len() > 100
            && messages.iter().all(|text| text.starts_with("strip_channels.parquet: "))
    );
}
