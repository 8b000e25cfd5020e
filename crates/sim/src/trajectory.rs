//! Helices in CMS's solenoid.

use crate::{Collision, EventRng, Particle, gaussian};
use cessy_core::Table;
use glam::{DVec2, DVec3};
use std::f64::consts::{PI, TAU};

/// The transverse momentum in GeV of a track with a radius of 1 cm, at 3.8 T.
const GEV_PER_CM: f64 = 0.0114256972711507;
/// All particles are pions.
const MASS: f64 = 0.13957;

/// A particle at one point of its path. Lengths are in cm.
#[derive(Clone, Copy, Debug)]
pub struct Trajectory {
    /// Where it is.
    pub position: DVec3,
    /// Where it is going, as a unit vector.
    pub direction: DVec3,
    momentum: f64,
    /// The change of azimuth per length of path. With the field along +z, positive charges turn
    /// clockwise.
    turn_rate: f64,
}

impl Trajectory {
    /// A particle at its collision.
    pub fn new(collision: &Collision, particle: &Particle) -> Self {
        let momentum =
            DVec2::from_angle(particle.phi.into()).extend(f64::from(particle.eta).sinh());
        let (direction, momentum) = (momentum * f64::from(particle.pt)).normalize_and_length();
        let position = DVec3::new(collision.x.into(), collision.y.into(), collision.z.into());
        let turn_rate = -f64::from(particle.charge) * GEV_PER_CM / momentum;
        Self { position, direction, momentum, turn_rate }
    }

    /// From the helix's axis to the particle.
    fn arm(&self) -> DVec2 {
        -self.direction.truncate().perp() / self.turn_rate
    }

    /// The same particle, `path` further on.
    fn advance(self, path: f64) -> Self {
        let turn = DVec2::from_angle(self.turn_rate * path);
        let step = (turn.rotate(self.arm()) - self.arm()).extend(self.direction.z * path);
        let direction = turn.rotate(self.direction.truncate()).extend(self.direction.z);
        Self { position: self.position + step, direction, ..self }
    }

    /// Its next crossing of a cylinder around the z axis, if it gets that far.
    pub fn to_radius(self, radius: f64) -> Option<Self> {
        let (arm, axis) = (self.arm(), self.position.truncate() - self.arm());
        let cosine = (radius * radius - axis.length_squared() - arm.length_squared())
            / (2.0 * axis.length() * arm.length());
        let turn =
            |angle: f64| ((arm.angle_to(axis) + angle) * self.turn_rate.signum()).rem_euclid(TAU);
        let turn = turn(cosine.acos()).min(turn(-cosine.acos()));
        (cosine.abs() <= 1.0).then(|| self.advance(turn / self.turn_rate.abs()))
    }

    /// Its crossing of a plane across the beam, if that is less than half a turn ahead.
    pub fn to_z(self, z: f64) -> Option<Self> {
        let path = (z - self.position.z) / self.direction.z;
        (0.0..PI).contains(&(path * self.turn_rate.abs())).then(|| self.advance(path))
    }

    /// Its crossing of a nearby plane, ahead or behind, unless it only grazes it.
    pub fn to_plane(mut self, point: DVec3, normal: DVec3) -> Option<Self> {
        for _ in 0..8 {
            let (distance, slope) =
                ((point - self.position).dot(normal), self.direction.dot(normal));
            if slope.abs() < 0.05 {
                break;
            }
            if distance.abs() < 1e-7 {
                return Some(self);
            }
            self = self.advance(distance / slope);
        }
        None
    }

    /// Deflected by `material` radiation lengths, by Highland's formula.
    pub fn scatter(self, material: f64, rng: &mut EventRng) -> Self {
        let speed = self.momentum / self.momentum.hypot(MASS);
        let angle =
            0.0136 / (speed * self.momentum) * material.sqrt() * (1.0 + 0.038 * material.ln());
        let (a, b) = self.direction.any_orthonormal_pair();
        let kick = angle * (a * gaussian(rng) + b * gaussian(rng));
        Self { direction: (self.direction + kick).normalize(), ..self }
    }
}

/// The start of each particle of the batch's event number `event`, with its number.
pub fn trajectories(
    collisions: &Table<Collision>,
    particles: &Table<Particle>,
    event: usize,
) -> impl Iterator<Item = (u32, Trajectory)> {
    let collisions = Vec::from_iter(collisions.rows(event));
    let start = move |particle: Particle| {
        Trajectory::new(&collisions[particle.collision as usize], &particle)
    };
    (0..).zip(particles.rows(event).map(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_positive_particle_turns_clockwise_on_its_radius() {
        let particle = Particle { collision: 0, pt: 1.0, eta: 1.0, phi: 0.0, charge: 1 };
        let start = Trajectory::new(&Collision { x: 0.0, y: 0.0, z: 2.0 }, &particle);
        let (bend, radius) = (1.0 / GEV_PER_CM, 16.0);
        let half_turn = (radius / (2.0 * bend)).asin();
        let expected = (DVec2::from_angle(-half_turn) * radius)
            .extend(2.0 + 2.0 * half_turn * bend * 1f64.sinh());

        assert!(start.to_radius(radius).unwrap().position.distance(expected) < 1e-9);
        assert!(start.to_z(expected.z).unwrap().position.distance(expected) < 1e-9);
        assert!(start.to_plane(expected, DVec3::X).unwrap().position.distance(expected) < 1e-6);
        assert!(start.to_radius(2.1 * bend).is_none());
    }
}
