//! Random numbers that do not depend on threads or batches.

use rand::RngExt;
use rand_distr::StandardNormal;

/// The generator for one event and purpose.
pub type EventRng = rand_pcg::Pcg64;

/// A sequence of its own for each seed, event and `purpose`, such as a detector's name.
pub fn event_rng(seed: u64, event: u32, purpose: &str) -> EventRng {
    // Streams of PCG with similar starts are correlated, so scramble each input in turn.
    let scramble = |state: u64, input: u64| -> u64 {
        <EventRng as rand::SeedableRng>::seed_from_u64(state ^ input).random()
    };
    let inputs = [seed, event.into()].into_iter().chain(purpose.bytes().map(u64::from));
    rand::SeedableRng::seed_from_u64(inputs.fold(0, scramble))
}

/// A draw from the unit normal distribution.
pub fn gaussian(rng: &mut EventRng) -> f64 {
    rng.sample(StandardNormal)
}

/// The electrons that a fast particle frees along `path` cm of silicon.
pub fn ionisation(path: f64, rng: &mut EventRng) -> f64 {
    const MOST_PROBABLE_PER_CM: f64 = 7.2e5;
    const RELATIVE_WIDTH: f64 = 0.09;
    // Minus the log of a squared Gaussian has the Moyal distribution, a stand-in for Landau's.
    MOST_PROBABLE_PER_CM * path * (1.0 - RELATIVE_WIDTH * gaussian(rng).powi(2).ln()).min(10.0)
}
