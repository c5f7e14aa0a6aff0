use proptest::prelude::*;

use super::*;
use crate::plan::tests;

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

/// Goes on from a history for at most `steps` attempts. An attempt's luck depends only on its place.
fn advance(search: &Search, truth: &[Truth], seed: u32, history: &mut [Sample], steps: usize) {
    for _ in 0..steps {
        let Some(index) = search.next(history) else {
            return;
        };
        let sample = &mut history[index];
        let luck =
            blake3::hash(format!("{seed} {index} {}", sample.ends.len()).as_bytes()).as_bytes()[0];
        let crash = |place: u8| Some(Finding::silent(Outcome::Crash, &place.to_string(), "crash"));
        match truth[index] {
            Truth::Broken => sample.obstacle = Some("broken".to_owned()),
            Truth::Passes => sample.ends.push(None),
            Truth::Fails(place) => sample.ends.push(crash(place)),
            Truth::Flakes(rate) => sample.ends.push(crash(0).filter(|_| luck < rate)),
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

fn step(count: usize, at: usize, before: Truth, after: Truth) -> Vec<Truth> {
    (0..count)
        .map(|index| if index < at { before } else { after })
        .collect()
}

fn true_boundaries(truth: &[Truth]) -> Vec<Boundary> {
    let usable = (0..truth.len()).filter(|index| truth[*index] != Truth::Broken);
    let changes = usable
        .tuple_windows()
        .filter(|(before, after)| truth[*before] != truth[*after]);
    changes
        .map(|(before, after)| Boundary { before, after })
        .collect()
}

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
    #![proptest_config(tests::seeded(200))]

    #[test]
    fn one_boundary_takes_at_most_log_n_plus_three_versions(count in 2..150usize, at: usize, is_fix: bool) {
        let at = 1 + at % (count - 1);
        let (before, after) = if is_fix { (Truth::Fails(1), Truth::Passes) } else { (Truth::Passes, Truth::Fails(1)) };
        let search = search(count, 3, false);
        let history = finished(&search, &step(count, at, before, after), 0);
        prop_assert_eq!(boundaries(&history), [Boundary { before: at - 1, after: at }]);
        let used = tested(&history).count();
        prop_assert!(used as f64 <= (count as f64).log2() + 3.0);
        prop_assert!(used <= search.steps_left(&vec![Sample::default(); count]));
        prop_assert_eq!(search.steps_left(&history), 0);
    }

    #[test]
    fn every_boundary_is_a_true_one_and_as_narrow_as_the_skips_allow(truth in any_history(), length in 1..5usize) {
        let found = boundaries(&finished(&search(truth.len(), length, false), &truth, 0));
        let all = true_boundaries(&truth);
        prop_assert!(found.iter().all(|boundary| all.contains(boundary)));
        let differ = all.first().zip(all.last()).is_some_and(|(first, last)| truth[first.before] != truth[last.after]);
        prop_assert!(!differ || !found.is_empty());
    }

    #[test]
    fn every_finds_all_changes_between_series(truth in any_history()) {
        let history = finished(&search(truth.len(), 1, true), &truth, 0);
        prop_assert_eq!(boundaries(&history), true_boundaries(&truth));
    }

    #[test]
    fn a_bug_that_came_and_went_is_found_if_it_ends_a_series(start in 1..20usize, length in 4..15usize) {
        let mut truth = vec![Truth::Passes; 40];
        truth[start..start + length].fill(Truth::Fails(1));
        prop_assert_eq!(boundaries(&finished(&search(40, 4, false), &truth, 0)), true_boundaries(&truth));
    }

    #[test]
    fn a_search_that_is_saved_and_resumed_gives_the_same_answer(truth in any_history(), steps in 0..30usize) {
        let search = search(truth.len(), 2, false);
        let mut history = vec![Sample::default(); truth.len()];
        advance(&search, &truth, 0, &mut history, steps);
        let mut history: Vec<Sample> = serde_json::from_value(serde_json::to_value(&history).unwrap()).unwrap();
        advance(&search, &truth, 0, &mut history, 20_000);
        prop_assert_eq!(boundaries(&history), boundaries(&finished(&search, &truth, 0)));
    }
}

fn wrong_answers(after: Truth) -> usize {
    let is_wrong = |seed: &u32| {
        let truth = step(12, 1 + *seed as usize % 11, Truth::Passes, after);
        let history = finished(&search(12, 3, false), &truth, *seed);
        let found = boundaries(&history);
        assert!(
            found
                .iter()
                .filter_map(|found| found.confidence(&history))
                .all(|sure| sure >= 0.99)
        );
        found != true_boundaries(&truth)
    };
    (0..100).filter(is_wrong).count()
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
    assert!(boundaries(&history)[0].confidence(&history).unwrap() < 0.99);
}
