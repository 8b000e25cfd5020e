//! Simulated raw data to tracks and vertices.

use cessy_core::*;
use cessy_pixel::simulation::{Packer, RawPixel};
use cessy_pixel::{Hits, Pixel, PixelConditions};
use cessy_sim::{Generator, Simulated, central_68};
use cessy_testing::{Files, batch, cpu, graph, ideal_files, pipeline};
use cessy_tracking::physics::{track::Track, vertex::Vertex};
use cessy_tracking::simulation::{Accuracy, Match};
use cessy_tracking::{Counts, Tracking};
use std::f32::consts::{PI, TAU};
use std::sync::LazyLock;

static FILES: LazyLock<Files> = LazyLock::new(|| ideal_files(&Pixel));

/// The truth and the reconstruction of many quiet events.
static SAMPLE: LazyLock<(Output, Output)> = LazyLock::new(|| {
    let truth = simulate(40, 5);
    let found = reconstruct(cpu(), &[], Pixel.readout(&truth)).unwrap();
    (truth, found)
});

fn process(graph: &Graph, request: Request, on: Backend, events: &[RawEvent]) -> Result<Output> {
    pipeline(graph, request, FILES.clone(), on)?.process(batch(events))
}

fn simulate(events: usize, collisions: u32) -> Output {
    let parameters = Parameters::default();
    let mut graph = Graph::of_systems(&[&Pixel], &parameters).unwrap();
    let mut request = Generator { collisions, seed: 7 }.register(&mut graph, Request::default());
    for system in [&Pixel as &dyn Simulated, &Tracking] {
        request = system.register_simulation(&mut graph, request, 7, &parameters).unwrap();
    }
    process(&graph, request.product::<PixelConditions>(), cpu(), &vec![RawEvent::default(); events])
        .unwrap()
}

fn reconstruct(on: Backend, settings: &[&str], events: &[RawEvent]) -> Result<Output> {
    let settings = settings.iter().map(|setting| format!("tracking.{setting}"));
    let request = Tracking.request_for_summary(Request::default()).product::<Table<Counts>>();
    process(&graph(&[&Pixel, &Tracking], &[], settings)?, request, on, events)
}

fn rows<R: cessy_lane::Row>(output: &Output, event: usize) -> Vec<R> {
    output.rows(event).unwrap()
}

fn result(output: &Output, event: usize) -> (Vec<Counts>, Vec<Track>, Vec<Vertex>) {
    (rows(output, event), rows(output, event), rows(output, event))
}

#[test]
fn pulls_have_unit_width() {
    let matches = Accuracy::new(&SAMPLE.0, &SAMPLE.1).matches;
    assert!(matches.len() > 2000);
    let pulls = matches.iter().map(|&Match { track, particle, collision }| {
        let (sine, cosine) = particle.phi.sin_cos();
        let (cot_theta, along) = (particle.eta.sinh(), collision.x * cosine + collision.y * sine);
        let q_over_pt = |charge: i8, pt: f32| f32::from(charge) / pt;
        [
            ((track.phi - particle.phi + PI).rem_euclid(TAU) - PI, track.phi_var),
            (track.tip - (collision.x * sine - collision.y * cosine), track.tip_var),
            (
                q_over_pt(track.charge, track.pt) - q_over_pt(particle.charge, particle.pt),
                track.q_over_pt_var,
            ),
            (track.eta.sinh() - cot_theta, track.cot_theta_var),
            (track.zip - (collision.z - along * cot_theta), track.zip_var),
        ]
        .map(|(residual, variance)| residual.abs() / variance.sqrt())
    });
    let widths = [0, 1, 2, 3, 4].map(|i| central_68(pulls.clone().map(|pull| pull[i]).collect()));
    assert!(widths.iter().all(|width| (0.75..1.25).contains(width)), "{widths:?}");
}

#[test]
fn particles_and_collisions_are_found() {
    let accuracy = Accuracy::new(&SAMPLE.0, &SAMPLE.1);
    assert!(accuracy.found * 100 > accuracy.findable * 97, "{accuracy}");
    assert!(accuracy.fakes * 100 < accuracy.matches.len() * 3, "{accuracy}");
    assert!(accuracy.vertex_distances.len() > 100);
    assert!(central_68(accuracy.vertex_distances) < 0.007);
}

#[test]
fn vertices_are_sorted_and_made_of_their_tracks() {
    for event in SAMPLE.1.events() {
        let (_, tracks, vertices) = result(&SAMPLE.1, event as usize);
        assert!(vertices.is_sorted_by(|a, b| a.sum_pt2 >= b.sum_pt2));
        assert!(tracks.iter().all(|track| (-1..vertices.len() as i32).contains(&track.vertex)));
        for (row, vertex) in (0..).zip(&vertices) {
            let own = Vec::from_iter(tracks.iter().filter(|track| track.vertex == row));
            assert_eq!(own.len() as i32, vertex.ndof + 1);
            assert!(own.iter().all(|track| track.n_hits > 3 && track.pt >= 0.5));
            let weight: f32 = own.iter().map(|track| 1.0 / track.zip_var).sum();
            let z: f32 = own.iter().map(|track| track.zip / track.zip_var / weight).sum();
            assert!((z - vertex.z).abs() < 1e-4, "{z} {vertex:?}");
            let sum_pt2: f32 = own.iter().map(|track| track.pt * track.pt).sum();
            assert!((sum_pt2 / vertex.sum_pt2 - 1.0).abs() < 1e-4);
        }
    }
}

#[test]
fn every_backend_and_batch_gives_the_same_bits() {
    let truth = simulate(2, 12);
    let [first, second] = Pixel.readout(&truth) else { unreachable!() };
    let packer = Packer::new(truth.product().unwrap());
    let pixel = RawPixel { module: 100, row: 20, col: 30, adc: 200 };
    let one_hit = packer.event(1, packer.word(pixel));
    let events = [RawEvent::default(), first.clone(), one_hit, second.clone(), RawEvent::default()];

    let alone = events
        .each_ref()
        .map(|event| reconstruct(cpu(), &[], std::slice::from_ref(event)).unwrap());
    assert_eq!(alone[2].product::<Hits>().unwrap().table.rows(0).count(), 1);
    let expected = alone.map(|output| result(&output, 0));
    assert_eq!(expected.each_ref().map(|e| e.2.is_empty()), [true, false, true, false, true]);
    for backend in Backend::available() {
        let output = reconstruct(backend.clone(), &[], &events).unwrap();
        assert!((0..events.len()).all(|i| result(&output, i) == expected[i]), "{backend}");
        for i in [0, 2] {
            let output = reconstruct(backend.clone(), &[], &events[i..=i]).unwrap();
            assert_eq!(result(&output, 0), expected[i], "{backend}");
        }
    }
}

#[test]
fn a_crowded_event_completes_and_one_beyond_the_limits_is_refused() {
    let truth = simulate(1, 320);
    let events = Pixel.readout(&truth);
    assert!(events[0].bytes() > 4 * 250_000, "{}", events[0].bytes());
    for backend in GpuDevice::cuda(0).into_iter().map(Backend::Gpu).chain([cpu()]) {
        let output = reconstruct(backend.clone(), &[], events).unwrap();
        let accuracy = Accuracy::new(&truth, &output);
        assert!(accuracy.found * 100 > accuracy.findable * 85, "{accuracy}");

        let open = format!("phi_window={:?}", [8192; 19]);
        let error =
            reconstruct(backend, &[&open, "doublet_min_pt=0", "doublet_max_z0=1000"], events);
        let message = error.err().unwrap().to_string();
        assert!(message.contains("event 0") && message.contains("the limit for"), "{message}");
    }
}

#[test]
fn cuts_and_the_field_are_parameters() {
    let events = &Pixel.readout(&SAMPLE.0)[..1];
    let tracks = |settings| rows::<Track>(&reconstruct(cpu(), settings, events).unwrap(), 0);
    let (usual, stiff) = (tracks(&[]), tracks(&["min_pt=2", "triplet_min_pt=2"]));
    assert!(stiff.iter().all(|track| track.pt > 2.0) && (5..usual.len()).contains(&stiff.len()));

    let doubled = tracks(&["field=7.6"]);
    let ratios = Vec::from_iter(stiff.iter().filter_map(|track| {
        Some(doubled.iter().find(|other| other.hits().eq(track.hits()))?.pt / track.pt)
    }));
    assert!(ratios.len() > 4 && (central_68(ratios) - 2.0).abs() < 0.1);
    let message = reconstruct(cpu(), &["field=0"], events).err().unwrap().to_string();
    assert!(message.contains("tracking.field"), "{message}");
}
