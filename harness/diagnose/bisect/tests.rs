//! The search, on made-up versions whose behaviour is known.

use itertools::Itertools;
use proptest::prelude::*;

use super::sample::{Sample, Transition, tested, transitions};
use super::search::Search;
use crate::base::testing::seeded;
use crate::model::{Finding, Outcome};

/// How a made-up version behaves.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Truth {
    Broken,
    Passes,
    Fails(u8),
    /// It crashes in so many of 256 attempts.
    Flakes(u8),
    /// It always crashes, in one of four places.
    Wanders,
}

fn search(count: usize, series_length: usize, every: bool) -> Search {
    let series = (0..count).map(|index| index / series_length).collect();
    Search {
        series,
        every,
        confidence: 0.99,
        least: 1,
        most: 200,
    }
}

/// Continues a search for at most `steps` attempts. An attempt's luck depends only on the seed, the
/// version and how many attempts that version has had.
fn advance(search: &Search, truth: &[Truth], seed: u32, history: &mut [Sample], steps: usize) {
    for _ in 0..steps {
        let Some(index) = search.next(history) else {
            return;
        };
        let sample = &mut history[index];
        let attempt = format!("{seed} {index} {}", sample.ends.len());
        let luck = blake3::hash(attempt.as_bytes()).as_bytes()[0];

        let crash = |place: u8| Some(Finding::silent(Outcome::Crash, &place.to_string(), "crash"));
        match truth[index] {
            Truth::Broken => sample.obstacle = Some("broken".to_owned()),
            Truth::Passes => sample.ends.push(None),
            Truth::Fails(place) => sample.ends.push(crash(place)),
            Truth::Flakes(rate) if luck < rate => sample.ends.push(crash(0)),
            Truth::Flakes(_) => sample.ends.push(None),
            Truth::Wanders => sample.ends.push(crash(luck % 4)),
        }
    }
}

fn finished(search: &Search, truth: &[Truth], seed: u32) -> Vec<Sample> {
    let mut history = vec![Sample::default(); truth.len()];
    advance(search, truth, seed, &mut history, 20_000);
    assert_eq!(search.next(&history), None, "the search does not end");
    history
}

/// `count` versions, whose behaviour changes at the index `at`.
fn one_change(count: usize, at: usize, before: Truth, after: Truth) -> Vec<Truth> {
    (0..count)
        .map(|index| if index < at { before } else { after })
        .collect()
}

fn true_boundaries(truth: &[Truth]) -> Vec<Transition> {
    let usable = (0..truth.len()).filter(|index| truth[*index] != Truth::Broken);
    let changes = usable
        .tuple_windows()
        .filter(|(before, after)| truth[*before] != truth[*after]);
    changes
        .map(|(before, after)| Transition { before, after })
        .collect()
}

/// A few stretches of versions, each with one steady behaviour.
fn any_history() -> impl Strategy<Value = Vec<Truth>> {
    let truth = prop::sample::select(vec![
        Truth::Broken,
        Truth::Passes,
        Truth::Fails(1),
        Truth::Fails(2),
    ]);
    prop::collection::vec((truth, 1..5usize), 1..8).prop_map(|runs| {
        runs.into_iter()
            .flat_map(|(truth, length)| vec![truth; length])
            .collect()
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn one_boundary_takes_at_most_log_n_plus_three_versions(
        count in 2..150usize,
        at: usize,
        is_fix: bool,
    ) {
        let at = 1 + at % (count - 1);
        let truth = if is_fix {
            one_change(count, at, Truth::Fails(1), Truth::Passes)
        } else {
            one_change(count, at, Truth::Passes, Truth::Fails(1))
        };

        let search = search(count, 3, false);
        let history = finished(&search, &truth, 0);
        prop_assert_eq!(transitions(&history), [Transition { before: at - 1, after: at }]);

        let used = tested(&history).count();
        prop_assert!(used as f64 <= (count as f64).log2() + 3.0);
        prop_assert!(used <= search.steps_left(&vec![Sample::default(); count]));
        prop_assert_eq!(search.steps_left(&history), 0);
    }

    #[test]
    fn every_boundary_is_a_true_one_and_as_narrow_as_the_skips_allow(
        truth in any_history(),
        series_length in 1..5usize,
    ) {
        let history = finished(&search(truth.len(), series_length, false), &truth, 0);
        let found = transitions(&history);
        let all = true_boundaries(&truth);
        prop_assert!(found.iter().all(|boundary| all.contains(boundary)));

        // If the two ends differ, some boundary must be found.
        if let (Some(first), Some(last)) = (all.first(), all.last())
            && truth[first.before] != truth[last.after]
        {
            prop_assert!(!found.is_empty());
        }
    }

    #[test]
    fn every_finds_all_changes_between_series(truth in any_history()) {
        let history = finished(&search(truth.len(), 1, true), &truth, 0);
        prop_assert_eq!(transitions(&history), true_boundaries(&truth));
    }

    #[test]
    fn a_bug_that_came_and_went_is_found_if_it_ends_a_series(
        start in 1..20usize,
        length in 4..15usize,
    ) {
        let mut truth = vec![Truth::Passes; 40];
        truth[start..start + length].fill(Truth::Fails(1));

        let history = finished(&search(40, 4, false), &truth, 0);
        prop_assert_eq!(transitions(&history), true_boundaries(&truth));
    }

    #[test]
    fn a_search_that_is_saved_and_resumed_gives_the_same_answer(
        truth in any_history(),
        steps in 0..30usize,
    ) {
        let search = search(truth.len(), 2, false);
        let mut history = vec![Sample::default(); truth.len()];
        advance(&search, &truth, 0, &mut history, steps);

        let saved = serde_json::to_value(&history).unwrap();
        let mut resumed: Vec<Sample> = serde_json::from_value(saved).unwrap();
        advance(&search, &truth, 0, &mut resumed, 20_000);

        let uninterrupted = finished(&search, &truth, 0);
        prop_assert_eq!(transitions(&resumed), transitions(&uninterrupted));
    }
}

/// How many of 100 searches miss the version at which passing turns into `after`.
fn wrong_answers(after: Truth) -> usize {
    let mut wrong = 0;
    for seed in 0..100 {
        let truth = one_change(12, 1 + seed as usize % 11, Truth::Passes, after);
        let history = finished(&search(12, 3, false), &truth, seed);
        let found = transitions(&history);

        for boundary in &found {
            assert!(
                boundary
                    .confidence(&history)
                    .is_none_or(|confidence| confidence >= 0.99)
            );
        }
        if found != true_boundaries(&truth) {
            wrong += 1;
        }
    }
    wrong
}

#[test]
fn flaky_failures_mislead_it_no_more_often_than_its_confidence_says() {
    for rate in [77, 128, 230] {
        let wrong = wrong_answers(Truth::Flakes(rate));
        assert!(
            wrong <= 1,
            "{wrong} of 100 are wrong at a rate of {rate}/256"
        );
    }
}

#[test]
fn a_crash_that_wanders_is_one_bug() {
    assert!(wrong_answers(Truth::Wanders) <= 1);
}

#[test]
fn a_limit_on_repeats_lowers_the_stated_confidence() {
    let search = Search {
        most: 6,
        ..search(2, 1, false)
    };
    let history = finished(&search, &[Truth::Passes, Truth::Flakes(100)], 1);
    assert!(history[1].is_flaky() && history.iter().all(|sample| sample.ends.len() <= 6));
    assert!(transitions(&history)[0].confidence(&history).unwrap() < 0.99);
}
