//! Timing, and the table of results.

use std::time::{Duration, Instant};

use crate::Result;

pub const ROUNDS: usize = 7;

pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    /// There is none.
    Reported,
}

#[derive(Default)]
pub struct Report {
    figures: Vec<(String, f64, &'static str)>,
    ratios: Vec<(&'static str, f64, Target)>,
}

impl Report {
    pub fn figure(&mut self, name: impl Into<String>, value: f64, unit: &'static str) -> f64 {
        let name = name.into();
        // A time that is taken in several rounds keeps its best, which noise has touched least.
        if let Some((_, best, _)) = self.figures.iter_mut().find(|(known, ..)| *known == name) {
            *best = value.min(*best);
            return *best;
        }
        self.figures.push((name, value, unit));
        value
    }

    /// The median time in microseconds of one of the `count` operations that `pass` makes.
    pub async fn time(
        &mut self,
        name: impl Into<String>,
        count: usize,
        mut pass: impl AsyncFnMut() -> Result,
    ) -> Result<f64> {
        pass().await?;
        let (began, mut times) = (Instant::now(), Vec::new());
        while times.is_empty() || began.elapsed() < Duration::from_millis(200) {
            let start = Instant::now();
            pass().await?;
            times.push(micros(start) / count as f64);
        }
        Ok(self.figure(name, quantile(&mut times, 0.5), "µs"))
    }

    pub fn ratio(&mut self, key: &'static str, value: f64, target: Target) {
        self.ratios.retain(|(known, ..)| *known != key);
        self.ratios.push((key, value, target));
    }

    pub fn print(&self, json: bool) {
        if json {
            let ratios: serde_json::Map<_, _> = self
                .ratios
                .iter()
                .map(|(key, value, _)| (key.to_string(), (*value).into()))
                .collect();
            return println!("{}", serde_json::json!({ "ratios": ratios }));
        }
        for (name, value, unit) in &self.figures {
            println!("{name:<52} {value:>12.3} {unit}");
        }
        println!();
        for (key, value, target) in &self.ratios {
            let (met, target) = match target {
                Target::AtLeast(least) => (value >= least, format!("{least} or more")),
                Target::AtMost(most) => (value <= most, format!("{most} or less")),
                Target::Reported => {
                    println!("{key:<24} {value:>8.2}");
                    continue;
                }
            };
            println!(
                "{key:<24} {value:>8.2}   {target:<12} {}",
                if met { "met" } else { "MISSED" }
            );
        }
    }
}

pub fn micros(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e6
}

pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

/// The median milliseconds of each contender, after two rounds that warm them. All must print the
/// same.
pub fn in_turns<const N: usize>(
    rounds: usize,
    mut contenders: [&mut dyn FnMut() -> Result<String>; N],
) -> Result<[f64; N]> {
    let mut times = [const { Vec::new() }; N];
    for _ in 0..rounds + 2 {
        let mut outputs = Vec::new();
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            let start = Instant::now();
            outputs.push(contender()?);
            times.push(micros(start) / 1e3);
        }
        if outputs.iter().any(|output| *output != outputs[0]) {
            return Err(format!("the contenders disagree: {outputs:?}").into());
        }
    }
    Ok(times.map(|mut times| quantile(&mut times[2..], 0.5)))
}
