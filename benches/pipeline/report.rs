//! Prints figures as they come, and their medians over the runs.

#[derive(Default)]
pub struct Report {
    figures: Vec<Figure>,
    run: usize,
}

struct Figure {
    name: String,
    unit: &'static str,
    values: Vec<f64>,
}

impl Report {
    pub fn begin_run(&mut self) {
        self.run += 1;
        println!("\nRun {}", self.run);
    }

    /// Returns the value, for use in a ratio.
    pub fn add(&mut self, name: impl Into<String>, value: f64, unit: &'static str) -> f64 {
        let name = name.into();
        println!("{name:<64} {:>8} {unit}", rounded(value));
        match self.figures.iter_mut().find(|figure| figure.name == name) {
            Some(figure) => figure.values.push(value),
            None => self.figures.push(Figure { name, unit, values: vec![value] }),
        }
        value
    }

    /// Adds the ratio to a figure of this run, if that has been measured.
    pub fn compare(&mut self, name: &str, value: f64, yardstick: &str) {
        let figure = self.figures.iter().find(|figure| figure.name == yardstick);
        if let Some(&other) = figure.and_then(|figure| figure.values.get(self.run - 1)) {
            self.add(format!("{name} / {yardstick}"), value / other, "×");
        }
    }

    pub fn print_medians(&self) {
        println!("\nMedians of {} runs, with the least and the most", self.run);
        for Figure { name, unit, values } in &self.figures {
            let [least, median, most] = [0.0, 0.5, 1.0].map(|share| rounded(percentile(values, share)));
            println!("{name:<64} {median:>8} {unit} ({least} to {most})");
        }
    }
}

pub fn percentile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

fn rounded(value: f64) -> String {
    let decimals = match value {
        100.0.. => 0,
        10.0.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}
