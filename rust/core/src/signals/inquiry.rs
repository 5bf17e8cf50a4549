//! One round of queries: a survey of the present, the last time-out of whatever is quiet, and then when that began.

use std::time::Duration;

use foldhash::HashMap;

use super::Signals;
use super::answer::{self, Refusal, path};
use super::cover::Cover;
use super::evidence::Evidence;
use super::grid::{Grid, Pace};
use super::matchers::Matchers;
use super::promql::{CPU_SECONDS, Signal, Terms, union};
use super::subject::Subject;
use super::survey::{Present, Survey};
use crate::time::Time;

const FARTHEST: Duration = Duration::from_secs(30 * 24 * 3600);
/// A server has to read every sample of the past, so that query is given a part of the usual room.
const COST_OF_THE_PAST: usize = 3;

#[derive(Clone, Debug)]
pub struct Query {
    /// Under `/api/v1/`.
    pub endpoint: &'static str,
    pub parameters: Vec<(&'static str, String)>,
    /// Without its answer a finding is only dated later, or an XID is missed.
    pub is_optional: bool,
}

#[derive(Clone, Copy)]
struct Stage {
    signals: &'static [Signal],
    pace: Pace,
    is_far: bool,
}

const OF_GPUS: &[Signal] = &[Signal::Unused, Signal::Spinning, Signal::Xid];
const STAGES: [Stage; 5] = [
    Stage { signals: &[Signal::Quiet], pace: Pace::Usual, is_far: false },
    Stage { signals: &[Signal::Quiet], pace: Pace::Brief, is_far: false },
    Stage { signals: OF_GPUS, pace: Pace::Usual, is_far: false },
    Stage { signals: &[Signal::Quiet], pace: Pace::Usual, is_far: true },
    Stage { signals: OF_GPUS, pace: Pace::Usual, is_far: true },
];

pub struct Inquiry {
    pub now: Time,
    matchers: Matchers,
    first: Option<Query>,
    /// None until the first query has been answered.
    survey: Option<Survey>,
    /// With the caller's number for each.
    pods: Vec<(u32, Evidence)>,
    by_path: HashMap<String, usize>,
    stages: std::array::IntoIter<Stage, 5>,
    /// That of the query under way, and whether it is of the past.
    asked: Option<(Grid, bool)>,
    /// What the answers leave in the dark.
    pub remark: Option<String>,
}

fn seconds(time: Time) -> String {
    (time.millis() / 1000).to_string()
}

impl Inquiry {
    /// With this many pods of one pace it asks about any name, so it has no use for more.
    pub const ENOUGH_NAMES: usize = super::cover::MOST_NAMES + 1;

    /// Of the running pods with these names, in these namespaces.
    pub fn new(namespaces: &[String], pods: &[(&str, Pace)], matchers: Matchers, now: Time) -> Self {
        let (now, namespaces) = (now.floor(), Cover::of(&namespaces.iter().map(String::as_str)));
        let present_use = |pace| {
            let names = pods.iter().filter(move |it| pace == Pace::Usual || it.1 == pace).map(|it| it.0);
            names.clone().next()?;
            Some(Terms::of_containers(&namespaces, &Cover::of(&names), &matchers, Grid::at(now, pace)).present_use())
        };
        let terms = [Pace::Usual, Pace::Brief].into_iter().filter_map(present_use).flatten();
        let promql = union(terms.chain(Terms::of_all_gpus(&matchers, Grid::at(now, Pace::Usual)).present_gpus()));
        let parameters = vec![("query", promql), ("time", seconds(now))];
        let first = (!pods.is_empty()).then_some(Query { endpoint: "query", parameters, is_optional: false });
        let (survey, pods, by_path, asked, remark) = Default::default();
        Self { now, matchers, first, survey, pods, by_path, stages: STAGES.into_iter(), asked, remark }
    }

    /// None once there is nothing more to ask.
    pub fn next_query(&mut self) -> Option<Query> {
        while self.survey.is_some() {
            let stage = self.stages.next()?;
            if let Some(query) = self.query_for(stage) {
                return Some(query);
            }
        }
        self.first.take()
    }

    /// For the last query. `subjects` gives the pods that the survey may be of, and when they were last asked about.
    pub fn take_answer(
        &mut self,
        body: &[u8],
        subjects: impl FnOnce(&Survey) -> (Vec<(u32, Subject)>, Time),
    ) -> Result<(), Refusal> {
        let Some((grid, is_far)) = self.asked else {
            let survey = Survey::read(body)?;
            let (subjects, known_until) = subjects(&survey);
            for (number, subject) in subjects {
                let path = path(&subject.namespace, &subject.name);
                self.pods.push((number, Evidence::new(subject, survey.of(&path), known_until)));
                self.by_path.insert(path, self.pods.len() - 1);
            }
            if !survey.is_scraped {
                self.remark = Some(format!("it has no recent {CPU_SECONDS} of these pods, so none is taken for idle"));
            }
            self.survey = Some(survey);
            return Ok(());
        };
        for series in answer::read(body)? {
            if let Some(&place) = self.by_path.get(&series.labels.pod()) {
                self.pods[place].1.add(series, grid, is_far);
            }
        }
        Ok(())
    }

    pub fn conclusions(&self) -> impl Iterator<Item = (u32, Signals)> {
        self.pods.iter().map(|(number, evidence)| (*number, evidence.conclude(self.now)))
    }

    fn candidates(&self, stage: Stage, signal: Signal) -> impl Iterator<Item = &Evidence> + Clone {
        self.pods.iter().map(|(_, it)| it).filter(move |it| {
            (stage.pace == Pace::Usual || Pace::for_timeout(it.subject.timeout) == stage.pace)
                && if stage.is_far { it.wants_the_past_of(signal) } else { it.wants(signal) }
        })
    }

    fn query_for(&mut self, stage: Stage) -> Option<Query> {
        let (mut covers, mut span, mut series) = (Vec::new(), Duration::ZERO, 0);
        for &signal in stage.signals {
            let pods: Vec<_> = self.candidates(stage, signal).collect();
            let life = |it: &Evidence| self.now.since(it.subject.started).min(FARTHEST);
            let Some(longest) =
                pods.iter().map(|it| if stage.is_far { life(it) } else { it.span(signal, self.now) }).max()
            else {
                continue;
            };
            let names = Cover::of(&pods.iter().map(|it| &*it.subject.name));
            series += self.survey.as_ref()?.count(&names, |it| series_of(signal, it));
            covers.push((signal, Cover::of(&pods.iter().map(|it| &*it.subject.namespace)), names));
            span = span.max(longest);
        }
        covers.first()?;
        let grid = Grid::at(self.now, stage.pace);
        let grid = if stage.is_far { grid.stretched(span, COST_OF_THE_PAST * series) } else { grid.back(span, series) };
        if !stage.is_far && grid.end.since(grid.start) + grid.window < span {
            self.remark
                .get_or_insert_with(|| "too many pods are quiet to see each one's whole idle-timeout at once".into());
        }
        self.asked = Some((grid, stage.is_far));
        let promql =
            union(covers.iter().flat_map(|(signal, namespaces, pods)| self.terms(*signal, namespaces, pods, grid)));
        let step = grid.step.as_secs().to_string();
        let parameters =
            vec![("query", promql), ("start", seconds(grid.start)), ("end", seconds(grid.end)), ("step", step)];
        Some(Query { endpoint: "query_range", parameters, is_optional: stage.is_far })
    }

    fn terms(&self, signal: Signal, namespaces: &Cover, pods: &Cover, grid: Grid) -> Vec<(Signal, String)> {
        let of_gpus = Terms::of_gpus(pods, &self.matchers, grid);
        match signal {
            Signal::Quiet => vec![Terms::of_containers(namespaces, pods, &self.matchers, grid).quiet()],
            Signal::Unused => of_gpus.iter().map(Terms::unused).collect(),
            Signal::Spinning => of_gpus.iter().flat_map(Terms::spinning).collect(),
            _ => of_gpus.iter().map(Terms::xids).collect(),
        }
    }
}

fn series_of(signal: Signal, pod: &Present) -> usize {
    match signal {
        Signal::Quiet => pod.use_of_cpu_and_network().is_some().into(),
        Signal::Unused => pod.gpus.len().min(1),
        Signal::Spinning => 2 * pod.gpus.len().min(1),
        _ => pod.gpus.len(),
    }
}
