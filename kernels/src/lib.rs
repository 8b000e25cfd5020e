//! The GPU's entry points. Each one only hands a real thread block to a `Kernel`.
#![no_std]
#![feature(abi_ptx, asm_experimental_arch, link_llvm_intrinsics, stdarch_nvptx)]
#![expect(internal_features)]

mod block;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: this ends the kernel, and the host sees an error.
    unsafe { core::arch::nvptx::trap() }
}

/// Exports each kernel under its `Kernel::NAME`.
macro_rules! entry_points {
    ($($name:ident: $kernel:ty,)+) => {$(
        #[unsafe(no_mangle)]
        pub extern "ptx-kernel" fn $name(kernel: $kernel) {
            use cessy_lane::Kernel;
            kernel.run(&block::Cuda::<{ <$kernel as Kernel>::SHARED_WORDS }>::new());
        }
    )+};
}

#[cfg(feature = "core")]
entry_points! {
    sum_segments: cessy_lane::scan::SumSegments,
    scan_segments: cessy_lane::scan::ScanSegments,
}

#[cfg(feature = "pixel")]
entry_points! {
    pixel_unpack: cessy_pixel::kernels::Unpack,
    pixel_clusterize: cessy_pixel::kernels::Clusterize,
    pixel_make_hits: cessy_pixel::kernels::MakeHits,
    pixel_index_hits: cessy_pixel::kernels::IndexHits,
    pixel_list_digis: cessy_pixel::kernels::ListDigis,
    pixel_list_errors: cessy_pixel::kernels::ListErrors,
}

#[cfg(feature = "strip")]
entry_points! {
    strip_find_channels: cessy_strip::kernels::FindChannels,
    strip_count_clusters: cessy_strip::kernels::CountClusters,
    strip_write_clusters: cessy_strip::kernels::WriteClusters,
    strip_list_digis: cessy_strip::kernels::ListDigis,
    strip_list_errors: cessy_strip::kernels::ListErrors,
}

#[cfg(feature = "ecal")]
entry_points! {
    ecal_find_towers: cessy_ecal::kernels::FindTowers,
    ecal_mark_crystals: cessy_ecal::kernels::MarkCrystals,
    ecal_write_digis: cessy_ecal::kernels::WriteDigis,
    ecal_list_errors: cessy_ecal::kernels::ListErrors,
    ecal_measure_times: cessy_ecal::kernels::ByEffort<cessy_ecal::kernels::MeasureTimes>,
    ecal_fit_pulses: cessy_ecal::kernels::ByEffort<cessy_ecal::kernels::FitPulses>,
    ecal_apply_weights: cessy_ecal::kernels::ApplyWeights,
    ecal_make_rechits: cessy_ecal::kernels::MakeRechits,
}

#[cfg(feature = "hgcal")]
entry_points! {
    hgcal_from_digis: cessy_hgcal::kernels::EachHit<cessy_hgcal::kernels::FromDigis>,
    hgcal_from_hits: cessy_hgcal::kernels::EachHit<cessy_hgcal::kernels::FromHits>,
}

#[cfg(feature = "tracking")]
mod tracking {
    use super::block;
    use cessy_tracking::kernels::*;

    entry_points! {
        tracking_list_by_outer_point: Each<candidates::ListByOuterPoint>,
        tracking_mark_fishbones: Each<candidates::MarkFishbones>,
        tracking_chain_triplets: Each<candidates::ChainTriplets>,
        tracking_list_by_point: Each<duplicates::ListByPoint>,
        tracking_compete: Each<duplicates::Compete>,
        tracking_find_event_starts: Each<FindEventStarts>,
        tracking_copy_points: Each<points::CopyPoints>,
        tracking_fit_candidates: Each<tracks::FitCandidates>,
        tracking_write_tracks: Each<tracks::WriteTracks>,
        tracking_list_doublets: Each<triplets::ListDoublets>,
        tracking_match_doublets: Each<triplets::MatchDoublets>,
        tracking_count_neighbours: Each<vertices::CountNeighbours>,
        tracking_climb: Each<vertices::Climb>,
        tracking_find_peaks: Each<vertices::FindPeaks>,
        tracking_fit_clusters: Each<vertices::FitClusters>,
        tracking_sort_vertices: Each<vertices::SortVertices>,
        tracking_link_tracks: Each<vertices::LinkTracks>,
    }
}
