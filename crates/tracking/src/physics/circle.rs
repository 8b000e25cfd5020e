//! Circles in x-y, held by their curvature so that a straight line is no special case.

use super::least_squares::dot;
use cessy_lane::math::atan_over;
use cessy_lane::{Arithmetic, Float, Lanes};

pub type Vector<L> = [<L as Lanes>::Float; 2];

#[inline(always)]
pub fn difference<L: Lanes>(a: Vector<L>, b: Vector<L>) -> Vector<L> {
    [a[0] - b[0], a[1] - b[1]]
}

#[inline(always)]
pub fn left<L: Lanes>([x, y]: Vector<L>) -> Vector<L> {
    [-y, x]
}

/// `a * first + b * second`
#[inline(always)]
pub fn mix<L: Lanes>(a: L::Float, first: Vector<L>, b: L::Float, second: Vector<L>) -> Vector<L> {
    [a * first[0] + b * second[0], a * first[1] + b * second[1]]
}

/// The unit vector along `way`, and its length.
#[inline(always)]
pub fn normalise<L: Lanes>(way: Vector<L>) -> (Vector<L>, L::Float) {
    let length = dot::<L, 2>(&way, &way).sqrt();
    ([way[0] / length, way[1] / length], length)
}

/// A circle through `start`. A positive curvature turns clockwise, as a positive charge does.
pub struct Arc<L: Lanes> {
    start: Vector<L>,
    direction: Vector<L>,
    pub curvature: L::Float,
}

/// Where a point lies against an [`Arc`].
#[derive(Clone, Copy)]
pub struct Foot<L: Lanes> {
    /// Along it, from its start.
    pub path: L::Float,
    /// To its left.
    pub offset: L::Float,
    /// Its direction there.
    pub tangent: Vector<L>,
}

impl<L: Lanes> Arc<L> {
    #[inline(always)]
    pub fn through(start: Vector<L>, middle: Vector<L>, end: Vector<L>) -> Self {
        let (first, _) = normalise::<L>(difference::<L>(middle, start));
        let (second, _) = normalise::<L>(difference::<L>(end, middle));
        let (chord, length) = normalise::<L>(difference::<L>(end, start));
        // The chord and the arc meet at the angle by which the path turns in the middle.
        let (sine, cosine) =
            (dot::<L, 2>(&first, &left::<L>(second)), dot::<L, 2>(&first, &second));
        Self {
            start,
            direction: mix::<L>(cosine, chord, sine, left::<L>(chord)),
            curvature: sine * 2.0 / length,
        }
    }

    #[inline(always)]
    pub fn foot(&self, lanes: L, point: Vector<L>) -> Foot<L> {
        let (way, normal) = (difference::<L>(point, self.start), left::<L>(self.direction));
        let (along, across) = (dot::<L, 2>(&way, &self.direction), dot::<L, 2>(&way, &normal));
        let (sine, cosine) = (self.curvature * along, self.curvature * across + 1.0);
        let (tangent, radius) = normalise::<L>(mix::<L>(cosine, self.direction, -sine, normal));
        let half = along / (radius + cosine).at_least(1e-6);
        Foot {
            path: half * 2.0 * atan_over(lanes, half * self.curvature),
            offset: (across * 2.0 + self.curvature * dot::<L, 2>(&way, &way)) / (radius + 1.0),
            tangent,
        }
    }
}

/// A circle at its closest approach to a reference point, in Karimäki's parameters.
pub struct Perigee<L: Lanes> {
    pub direction: Vector<L>,
    /// To the right of the reference point.
    pub distance: L::Float,
    pub curvature: L::Float,
}

impl<L: Lanes> Perigee<L> {
    /// Moves the reference point back by `way`. Gives the derivatives of the new azimuth, distance and
    /// curvature by the old ones (V. Karimäki, Nucl. Instrum. Meth. A305 (1991) 187).
    #[inline(always)]
    pub fn move_back(&mut self, lanes: L, way: Vector<L>) -> [[L::Float; 3]; 3] {
        let (k, zero, one) = (self.curvature, lanes.float(0.0), lanes.float(1.0));
        let along = dot::<L, 2>(&way, &self.direction);
        let across = self.distance - dot::<L, 2>(&way, &left::<L>(self.direction));
        let (scale, bend, squared) =
            (k * self.distance + 1.0, k * across + 1.0, along * along + across * across);
        let area = across * 2.0 + k * squared;
        let (direction, root) = normalise::<L>(mix::<L>(scale, self.direction, k, left::<L>(way)));
        (self.direction, self.distance) = (direction, area / (root + 1.0));

        let (turn, lambda) =
            (one / (root * root), area * 0.5 / (root * (root + 1.0) * (root + 1.0)));
        let mu = one / (root * (root + 1.0)) + k * lambda;
        [
            [turn * scale * bend, -turn * k * k * along, turn * along],
            [mu * scale * along * 2.0, mu * bend * 2.0, mu * squared - lambda * area],
            [zero, zero, one],
        ]
    }
}
