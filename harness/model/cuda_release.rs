//! NVIDIA's names for releases of CUDA, such as 12.9.1 for "12.9 Update 1".
//!
//! A CUDA toolchain has the version of its nvcc, which is 12.9.86 in that release.

use super::{Pick, Spec, Version};

/// Each release, and the version of its nvcc.
const RELEASES: &[([u32; 3], &str)] = &[
    ([11, 8, 0], "11.8.89"),
    ([12, 0, 0], "12.0.76"),
    ([12, 0, 1], "12.0.140"),
    ([12, 1, 0], "12.1.66"),
    ([12, 1, 1], "12.1.105"),
    ([12, 2, 0], "12.2.91"),
    ([12, 2, 1], "12.2.128"),
    ([12, 2, 2], "12.2.140"),
    ([12, 3, 0], "12.3.52"),
    ([12, 3, 1], "12.3.103"),
    ([12, 3, 2], "12.3.107"),
    ([12, 4, 0], "12.4.99"),
    ([12, 4, 1], "12.4.131"),
    ([12, 5, 0], "12.5.40"),
    ([12, 5, 1], "12.5.82"),
    ([12, 6, 0], "12.6.20"),
    ([12, 6, 1], "12.6.68"),
    ([12, 6, 2], "12.6.77"),
    ([12, 6, 3], "12.6.85"),
    ([12, 8, 0], "12.8.61"),
    ([12, 8, 1], "12.8.93"),
    ([12, 8, 2], "12.8.93"),
    ([12, 9, 0], "12.9.41"),
    ([12, 9, 1], "12.9.86"),
    ([12, 9, 2], "12.9.86"),
    ([13, 0, 0], "13.0.48"),
    ([13, 0, 1], "13.0.88"),
    ([13, 0, 2], "13.0.88"),
    ([13, 0, 3], "13.0.88"),
    ([13, 1, 0], "13.1.80"),
    ([13, 1, 1], "13.1.115"),
    ([13, 1, 2], "13.1.115"),
    ([13, 2, 0], "13.2.51"),
    ([13, 2, 1], "13.2.78"),
    ([13, 2, 2], "13.2.86"),
    ([13, 3, 0], "13.3.33"),
    ([13, 3, 1], "13.3.73"),
    ([13, 4, 1], "13.4.59"),
    ([13, 4, 2], "13.4.92"),
    ([13, 4, 3], "13.4.92"),
    ([13, 5, 0], "13.5.37"),
    ([13, 5, 1], "13.5.79"),
];

impl Spec {
    /// The version that it stands for, if it is the name of a release of CUDA.
    pub fn nvcc_of_release(&self) -> Option<Version> {
        let Pick::Version(name) = &self.pick else {
            return None;
        };
        if self.family != "cuda" {
            return None;
        }

        let mut releases = RELEASES.iter();
        let (_, nvcc) = releases.find(|(release, _)| release == name.parts())?;
        nvcc.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_release_names_an_nvcc_of_its_series_that_is_no_release_s_name() {
        for ([major, minor, update], _) in RELEASES {
            let release: Spec = format!("cuda@{major}.{minor}.{update}").parse().unwrap();
            let nvcc = release.nvcc_of_release().unwrap();

            assert_eq!(nvcc.parts()[..2], [*major, *minor]);
            assert_eq!(Spec::exactly("cuda", &nvcc).nvcc_of_release(), None);
        }
    }
}
