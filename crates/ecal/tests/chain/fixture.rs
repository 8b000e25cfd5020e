//! A few towers of the ideal calorimeter, with a pulse shape for each crystal, and pipelines for them.

use cessy_core::*;
use cessy_ecal::Ecal;
use cessy_ecal::files::{self, BiasKnot, Cable, Covariance, Crystal, LaserRegion, TemplatePoint};
use cessy_lane::Row;
use cessy_sim::START_TIME;
pub use cessy_testing::{Pipelines, batch, config};
use cessy_testing::{event_with, graph, ideal_files};
use std::sync::LazyLock;

/// One endcap FED and one barrel FED.
pub const FEDS: [u16; 2] = [601, 628];
pub const TOWERS: u8 = 4;

#[derive(Clone)]
pub struct Files(pub cessy_testing::Files);

pub fn read<R: Row>(bytes: Vec<u8>) -> Vec<R> {
    ConditionsFile { path: "".into(), bytes }.rows().unwrap()
}

impl Files {
    pub fn rows<R: Row>(&self, name: &str) -> Vec<R> {
        read(self.0[name].clone())
    }

    pub fn edited<R: Row>(mut self, name: &str, edit: impl FnOnce(&mut Vec<R>)) -> Self {
        let mut rows = self.rows(name);
        edit(&mut rows);
        self.0.insert(name.into(), rows_to_parquet(rows));
        self
    }

    pub fn pipeline(
        &self,
        given: &[&'static str],
        request: Request,
        settings: &[&str],
        backend: Backend,
    ) -> Result<Pipeline> {
        cessy_testing::pipeline(
            &graph(&[&Ecal], given, settings)?,
            request,
            self.0.clone(),
            backend,
        )
    }

    pub fn on_every_backend(
        &self,
        given: &[&'static str],
        request: Request,
        settings: &[&str],
    ) -> Pipelines {
        Pipelines::new(|backend| self.pipeline(given, request.clone(), settings, backend))
    }
}

pub static FILES: LazyLock<Files> = LazyLock::new(|| {
    let files =
        Files(ideal_files(&Ecal)).edited(files::ELECTRONICS_MAP, |cables: &mut Vec<Cable>| {
            cables.retain(|cable| FEDS.contains(&cable.fed) && cable.tower <= TOWERS);
        });
    let ids = Vec::from_iter(
        files.rows::<Cable>(files::ELECTRONICS_MAP).iter().map(|cable| cable.det_id),
    );
    let shapes = |ideal: u32| ids.iter().copied().filter(move |id| id >> 26 & 1 == ideal);
    let files = files.edited(files::CRYSTALS, |crystals: &mut Vec<Crystal>| {
        crystals.retain(|crystal| ids.contains(&crystal.det_id));
        for (crystal, i) in crystals.iter_mut().zip(0u16..) {
            let step = f32::from(i % 7);
            (crystal.pulse_shape, crystal.status) =
                (crystal.det_id, if i % 9 == 0 { i % 16 } else { 2048 });
            (crystal.time_calibration, crystal.laser_reference) =
                (step - 3.0, [1.0, 1.02, 0.0][usize::from(i % 11 / 5)]);
            (crystal.laser_p2, crystal.laser_p3) = (0.3 + 0.1 * step, 0.85);
            (crystal.linear_p1, crystal.linear_p3) = (0.97, 0.7 + 0.25 * step);
        }
    });
    files
        .edited(files::PULSE_SHAPES, |points: &mut Vec<TemplatePoint>| {
            let own = |point: TemplatePoint| {
                shapes(point.pulse_shape).map(move |id| {
                    let tilt = 1.0 + 0.003 * (id % 11) as f32 * (f32::from(point.index) - 2.0);
                    TemplatePoint { pulse_shape: id, value: point.value * tilt + 0.01, ..point }
                })
            };
            *points = points.iter().copied().flat_map(own).collect();
        })
        .edited(files::PULSE_COVARIANCES, |entries: &mut Vec<Covariance>| {
            let own = |entry: Covariance| {
                let value = move |id| entry.value * (1 + id % 3) as f32;
                shapes(entry.pulse_shape).map(move |id| Covariance {
                    pulse_shape: id,
                    value: value(id),
                    ..entry
                })
            };
            *entries = entries.iter().copied().flat_map(own).collect();
        })
        .edited(files::TIME_BIAS, |knots: &mut Vec<BiasKnot>| {
            let more = [(1, 300.0, 1.0), (1, 20.0, -2.0), (2, 50.0, 0.5)];
            knots.extend(more.map(|(subdet, amplitude, shift_ns)| BiasKnot {
                subdet,
                amplitude,
                shift_ns,
            }));
        })
        .edited(files::LASER_INTERVALS, |regions: &mut Vec<LaserRegion>| {
            regions.reverse();
            regions
                .iter_mut()
                .for_each(|region| region.linear_t2 += u64::from(region.laser_region) << 36);
        })
});

/// By `det_id`.
pub static CRYSTALS: LazyLock<Vec<Crystal>> = LazyLock::new(|| FILES.rows(files::CRYSTALS));

pub fn crystal(det_id: u32) -> &'static Crystal {
    CRYSTALS.iter().find(|crystal| crystal.det_id == det_id).unwrap()
}

pub fn time(seconds: i64) -> u64 {
    START_TIME.strict_add_signed(seconds) << 32
}

/// An event at this time with these rows of an input table.
pub fn event<R: InputRow>(time: Option<u64>, rows: &[R]) -> RawEvent {
    let mut event = event_with(0, rows);
    event.set_stamp(Stamp { time, ..Stamp::default() });
    event
}

pub fn rows<R: Row>(output: &Output, event: usize) -> Vec<R> {
    output.rows(event).unwrap()
}
