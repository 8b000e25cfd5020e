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

/// Exports each kernel of a feature under its `Kernel::NAME`.
macro_rules! entry_points {
    ($feature:literal in $krate:ident::$module:ident: $($name:ident: $kernel:ty,)+) => {
        #[cfg(feature = $feature)]
        mod $krate {
            #[allow(unused_imports, reason = "not every feature has passes")]
            use ::cessy_lane::{Each, Kernel};
            use ::$krate::$module::*;

            $(#[unsafe(no_mangle)]
            pub extern "ptx-kernel" fn $name(kernel: $kernel) {
                kernel.run(&crate::block::Cuda::<{ <$kernel as Kernel>::SHARED_WORDS }>::new());
            })+
        }
    };
}

entry_points! {
    "core" in cessy_lane::scan:
    sum_segments: SumSegments,
    scan_segments: ScanSegments,
}

entry_points! {
    "pixel" in cessy_pixel::kernels:
    pixel_unpack: Unpack,
    pixel_clusterize: Clusterize,
    pixel_make_hits: MakeHits,
    pixel_index_hits: IndexHits,
    pixel_list_digis: ListDigis,
    pixel_list_errors: ListErrors,
}

entry_points! {
    "strip" in cessy_strip::kernels:
    strip_find_channels: Each<FindChannels>,
    strip_count_clusters: Each<CountClusters>,
    strip_write_clusters: Each<WriteClusters>,
    strip_list_digis: Each<ListDigis>,
    strip_list_errors: Each<ListErrors>,
}

entry_points! {
    "ecal" in cessy_ecal::kernels:
    ecal_find_towers: Each<FindTowers>,
    ecal_mark_crystals: Each<MarkCrystals>,
    ecal_write_digis: Each<WriteDigis>,
    ecal_list_errors: Each<ListErrors>,
    ecal_measure_times: ByEffort<MeasureTimes>,
    ecal_fit_pulses: ByEffort<FitPulses>,
    ecal_apply_weights: Each<ApplyWeights>,
    ecal_make_rechits: Each<MakeRechits>,
}

entry_points! {
    "hgcal" in cessy_hgcal::kernels:
    hgcal_from_digis: Each<EachHit<FromDigis>>,
    hgcal_from_hits: Each<EachHit<FromHits>>,
}

entry_points! {
    "tracking" in cessy_tracking::kernels:
    tracking_list_by_outer_point: Each<candidates::ListByOuterPoint>,
    tracking_mark_fishbones: Each<candidates::MarkFishbones>,
    tracking_chain_triplets: Each<candidates::ChainTriplets>,
    tracking_list_candidates: Each<duplicates::ListCandidates>,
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
    tracking_chain_members: Each<vertices::ChainMembers>,
    tracking_fit_clusters: Each<vertices::FitClusters>,
    tracking_sort_vertices: Each<vertices::SortVertices>,
    tracking_link_tracks: Each<vertices::LinkTracks>,
}
