//! Clustering, against the rules taken strip by strip.

use crate::fixture::*;
use arrow_array::cast::AsArray;
use cessy_strip::StripParameters;
use cessy_strip::simulation::Format;
use proptest::prelude::*;
use proptest::sample::select;

/// det_id, first strip, amplitudes, charge and barycenter.
type Cluster = (u32, u16, Vec<u8>, u32, f32);

fn plain(samples: &Samples, p: &StripParameters) -> Vec<Cluster> {
    let sigma = |id, strip: i32| 0.1 * f32::from(noise(id, strip as u32));
    let reaches = |&(id, strip, sample): &(u32, i32, u8), threshold: f32| {
        f32::from(sample) >= (sigma(id, strip) * threshold).trunc()
    };
    let all = samples.iter().map(|(&(id, strip), &sample)| (id, strip as i32, sample as u8));
    let kept = Vec::from_iter(
        all.filter(|s| s.0 != BAD_MODULE && !is_bad(s.0, s.1) && reaches(s, p.channel_threshold)),
    );
    let candidates = kept.chunk_by(|a, b| {
        let gap = b.1 - a.1 - 1;
        let bridged =
            gap <= p.max_sequential_bad.into() && (a.1 + 1..b.1).all(|strip| is_bad(a.0, strip));
        a.0 == b.0 && (gap <= p.max_sequential_holes.into() || bridged)
    });
    let cluster = |strips: &[(u32, i32, u8)]| {
        let (id, mut first, mut last) = (strips[0].0, strips[0].1, strips[strips.len() - 1].1);
        let sum: f32 = strips.iter().map(|s| f32::from(s.2)).sum();
        let variance = strips.iter().fold(0.0, |total, s| total + sigma(id, s.1) * sigma(id, s.1));
        let accepted = strips.iter().any(|s| reaches(s, p.seed_threshold))
            && (last - first) < p.max_cluster_size as i32
            && variance * (p.cluster_threshold * p.cluster_threshold) <= sum * sum;
        for _ in 0..p.max_adjacent_bad {
            first -= i32::from(is_bad(id, first - 1));
            last += i32::from(is_bad(id, last + 1));
        }
        let mut amplitudes = vec![0; (last - first + 1) as usize];
        for &(_, strip, sample) in strips {
            amplitudes[(strip - first) as usize] =
                match (f32::from(sample) * (1.0 / gain(id, strip as u32)) + 0.5) as u32 {
                    _ if sample >= 254 => sample,
                    1023.. => 255,
                    scaled => scaled.min(254) as u8,
                };
        }
        let charge: u32 = amplitudes.iter().map(|&a| u32::from(a)).sum();
        let moment: u32 = (0..).zip(&amplitudes).map(|(i, &a)| i * u32::from(a)).sum();
        let barycenter =
            first as f32 + if charge > 0 { moment as f32 / charge as f32 } else { 0.0 } + 0.5;
        let charged = p.min_charge_per_cm <= 0.0
            || charge as f32 * inverse_thickness(id) > p.min_charge_per_cm;
        (accepted && charged).then_some((id, first as u16, amplitudes, charge, barycenter))
    };
    candidates.filter_map(cluster).collect()
}

fn parameters() -> impl Strategy<Value = StripParameters> {
    let thresholds = select(&[[2.0, 3.0, 5.0], [2.5, 4.0, 6.0], [0.0; 3]][..]);
    let gaps = (select(&[0, 0, 1, 3, 255][..]), 0..4u16, 0..4u8);
    (thresholds, gaps, select(&[768, 16][..]), select(&[-1.0, 1945.0][..])).prop_map(
        |([channel, seed, cluster], (holes, bad, adjacent), size, charge)| StripParameters {
            channel_threshold: channel,
            seed_threshold: seed,
            cluster_threshold: cluster,
            max_sequential_holes: holes,
            max_sequential_bad: bad,
            max_adjacent_bad: adjacent,
            max_cluster_size: size,
            min_charge_per_cm: charge,
            apv_emulator_check: false,
        },
    )
}

/// Returns the number of clusters in each event.
fn check(events: &[Samples], parameters: &StripParameters, mode: u8) -> Vec<usize> {
    let settings = Vec::from_iter(
        toml::to_string(parameters).unwrap().lines().map(|line| format!("strip.{line}")),
    );
    let raw = Vec::from_iter(
        events.iter().map(|samples| event(&buffers(samples, Format { mode, ..Format::default() }))),
    );
    let [_, table, _] = reconstruct(&settings, &raw);
    let (ids, firsts, charges) =
        (values(&table, "det_id"), values(&table, "first_strip"), values(&table, "charge"));
    let (barycenters, amplitudes) =
        (values(&table, "barycenter"), table["amplitudes"].as_binary::<i32>());
    let mut got = vec![Vec::new(); events.len()];
    for (i, event) in values::<u32>(&table, "event").into_iter().enumerate() {
        got[event as usize].push((
            ids[i],
            firsts[i],
            amplitudes.value(i).to_vec(),
            charges[i],
            barycenters[i],
        ));
    }
    assert_eq!(got, Vec::from_iter(events.iter().map(|samples| plain(samples, parameters))));
    got.iter().map(Vec::len).collect()
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn clusters_follow_the_rules(mut events in prop::collection::vec(samples(), 1..4), parameters in parameters(), bytes: bool) {
        if bytes {
            events.iter_mut().flat_map(|samples| samples.values_mut()).for_each(|sample| *sample %= 256);
        }
        check(&events, &parameters, if bytes { 0xc } else { 0x3 });
    }
}

#[test]
fn the_fullest_events_are_clustered_whole() {
    let every = |step| {
        let strips = |&(_, _, id, pair): &Cable| {
            (0..256).step_by(step).map(move |i| ((id, 256 * u32::from(pair) + i), 255))
        };
        Samples::from_iter(CABLES.iter().flat_map(strips))
    };
    let parameters = StripParameters {
        max_sequential_bad: 3,
        cluster_threshold: 1.0,
        ..StripParameters::default()
    };
    let counts = check(&[every(1), Samples::new(), every(2)], &parameters, 0xc);
    assert!(counts[..2] == [5, 0] && counts[2] > 900, "{counts:?}");
}
