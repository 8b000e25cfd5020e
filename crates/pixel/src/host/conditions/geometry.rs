//! `cpefast.bin` and `beamspot.bin`: where the modules and the beam are.

use super::image::{Image, plausible};
use crate::physics::hit::{AxisGeometry, MeanGeometry, Module};
use crate::physics::topology::{LAYER_1_END, LAYER_STARTS, LAYERS, MODULES, layer_of};
use bytemuck::{Pod, Zeroable, bytes_of};
use cessy_core::{ConditionsFile, Result, ensure};
use glam::Mat3;

pub const FILE: &str = "cpefast.bin";
pub const BEAM_SPOT_FILE: &str = "beamspot.bin";

/// The file lists the layer of every 16th module.
const LAYER_STRIDE: usize = 16;
/// Position, length, widths, slopes, emittances and beta*.
pub type BeamSpot = [f32; 11];

/// CMS's identifier of a pixel module.
#[derive(Clone, Copy)]
pub struct DetId(pub u32);

impl DetId {
    const TRACKER: u32 = 1 << 28;

    /// All numbers count from 1.
    pub fn barrel(layer: u32, ladder: u32, module: u32) -> Self {
        Self(Self::TRACKER | 1 << 25 | layer << 20 | ladder << 12 | module << 2)
    }

    /// All numbers count from 1.
    pub fn disc(positive_z: bool, disc: u32, blade: u32, panel: u32) -> Self {
        let side = 1 + u32::from(positive_z);
        Self(Self::TRACKER | 2 << 25 | side << 23 | disc << 18 | blade << 12 | panel << 10 | 1 << 2)
    }

    fn is_barrel(self) -> bool {
        self.0 >> 25 & 7 == 1
    }

    fn is_layer_1(self) -> bool {
        self.is_barrel() && self.0 >> 20 & 15 == 1
    }

    /// Whether the module's chips are mounted the other way round.
    pub fn is_turned(self) -> bool {
        self.is_layer_1() || self.is_barrel() && self.0 >> 2 & 1023 >= 5
    }
}

/// What all modules share, in cm.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Sensors {
    pub barrel_thickness: f32,
    pub disc_thickness: f32,
    pub pitch: [f32; 2],
}

/// One module in the file.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Record {
    pub is_barrel: u8,
    pub is_positive_z: u8,
    pub layer: u16,
    pub index: u16,
    pub padding: u16,
    pub det_id: u32,
    pub placement: Placement,
}

/// Pairs are for local x and y. Lengths are in cm.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Placement {
    pub shift: [f32; 2],
    pub charge_width: [f32; 2],
    /// The detector's origin in the module's frame.
    pub origin: [f32; 3],
    pub errors: [[f32; 3]; 2],
    pub position: [f32; 3],
    pub rotation: [[f32; 3]; 3],
}

pub struct Geometry {
    pub modules: Vec<Module>,
    pub det_ids: Vec<u32>,
    pub mean: MeanGeometry,
}

pub fn parse(file: &ConditionsFile) -> Result<Geometry> {
    let mut image = Image::new(file);
    let sensors: Sensors = image.value("the thicknesses and pitches")?;
    let count: u32 = image.value("the number of modules")?;
    ensure!(
        file,
        count as usize == MODULES,
        "it has {count} modules; the Phase-1 detector has {MODULES}"
    );
    let records: Vec<Record> = image.values(MODULES, "the modules")?;
    let mean: MeanGeometry = image.value("the mean geometry")?;
    let starts: [u32; LAYERS + 1] = image.value("the layer starts")?;
    let layers = image.bytes(MODULES / LAYER_STRIDE, "the layers by module")?;
    image.finish()?;

    let sizes: [f32; 4] = bytemuck::cast(sensors);
    let sane = plausible(&sizes) && sizes.iter().all(|&size| size > 0.0);
    ensure!(file, sane, "the thicknesses and pitches {sizes:?} are not all positive and finite");
    ensure!(file, plausible(&mean), "the mean geometry holds a value that is not a finite length");
    ensure!(
        file,
        starts == LAYER_STARTS,
        "layers start at modules {starts:?}, not {LAYER_STARTS:?}"
    );
    ensure!(file, layers == layers_by_module(), "the layers by module contradict the layer starts");
    for (module, Record { is_barrel, det_id, placement, .. }) in (0..).zip(&records) {
        let (id, in_barrel) = (DetId(*det_id), module < LAYER_STARTS[4]);
        let fits = id.is_barrel() == in_barrel && id.is_layer_1() == (module < LAYER_1_END as u32);
        ensure!(
            file,
            fits && (*is_barrel != 0) == in_barrel,
            "module {module} (det_id {det_id}) is listed in the wrong layer"
        );
        ensure!(
            file,
            plausible(placement),
            "module {module} has a value that is not a finite length"
        );
        ensure!(
            file,
            plausible(&(1.0 / placement.origin[2])),
            "the plane of module {module} passes through the origin"
        );
        let rotation = Mat3::from_cols_array_2d(&placement.rotation);
        let orthonormal = (rotation * rotation.transpose()).abs_diff_eq(Mat3::IDENTITY, 1e-3);
        ensure!(file, orthonormal, "the matrix of module {module} is not a rotation");
    }
    let modules = records.iter().map(|record| record.compile(&sensors)).collect();
    Ok(Geometry { modules, det_ids: records.iter().map(|record| record.det_id).collect(), mean })
}

impl Record {
    fn compile(&self, sensors: &Sensors) -> Module {
        let Placement { shift, charge_width, origin, errors, position, rotation } = self.placement;
        let [x, y] = [0, 1].map(|k| AxisGeometry {
            pitch: sensors.pitch[k],
            shift: shift[k],
            charge_width: charge_width[k],
            origin: origin[k],
            variances: errors[k].map(|error| error * error),
        });
        let thickness =
            if self.is_barrel != 0 { sensors.barrel_thickness } else { sensors.disc_thickness };
        Module { x, y, thickness, inverse_height: -1.0 / origin[2], position, rotation }
    }
}

fn layers_by_module() -> Vec<u8> {
    (0..MODULES as u32).step_by(LAYER_STRIDE).map(layer_of).collect()
}

pub fn to_bytes(sensors: &Sensors, records: &[Record], mean: &MeanGeometry) -> Vec<u8> {
    let (count, records) = ((records.len() as u32).to_le_bytes(), bytemuck::cast_slice(records));
    [
        bytes_of(sensors),
        &count,
        records,
        bytes_of(mean),
        bytes_of(&LAYER_STARTS),
        &layers_by_module(),
    ]
    .concat()
}

pub fn parse_beam_spot(file: &ConditionsFile) -> Result<[f32; 3]> {
    let mut image = Image::new(file);
    let [x, y, z, ..]: BeamSpot = image.value("the beam spot")?;
    image.finish()?;
    ensure!(file, plausible(&[x, y, z]), "({x}, {y}, {z}) is not a position");
    Ok([x, y, z])
}
