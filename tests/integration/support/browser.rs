//! A real headless browser, used as a person would: over a slow line, and at human speeds.

use std::time::Duration;

use fantoccini::{
    Client, Locator,
    actions::{InputSource, KeyAction, KeyActions, MOUSE_BUTTON_LEFT, MouseActions, PointerAction},
};
use serde_json::{Value, json};

use super::{
    SlowLine, System,
    driver::{Driver, Screen},
    eventually, until,
};

pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
pub const TAB: &str = "\u{e004}";
pub const CONTROL_ENTER: &str = "\u{e009}\u{e007}";
pub const ALT_ENTER: &str = "\u{e00a}\u{e007}";

const ROUND_TRIP: Duration = Duration::from_millis(80);
/// About 130 words a minute.
const KEY_GAP: Duration = Duration::from_millis(90);

pub struct Browser {
    pub client: Client,
    /// Between the browser and the first process.
    pub line: SlowLine,
    url: String,
    _driver: Driver,
}

impl Browser {
    pub async fn signed_in(system: &System, token: &str, path: &str) -> Self {
        Self::start(system, Screen::Desktop).await.sign_in(token, path).await
    }

    pub async fn on_phone(system: &System, token: &str, path: &str) -> Self {
        Self::start(system, Screen::Phone).await.sign_in(token, path).await
    }

    /// `url` leads to the system through some proxy. Its certificate is not checked.
    pub async fn through(system: &System, url: &str) -> Self {
        Self { url: url.to_owned(), ..Self::start(system, Screen::Desktop).await }
    }

    async fn start(system: &System, screen: Screen) -> Self {
        let line = SlowLine::to(&system.processes[0].url, ROUND_TRIP).await;
        let (driver, client) = Driver::start(system.directory.path(), screen).await;
        Self { client, url: line.url.clone(), line, _driver: driver }
    }

    pub async fn sign_in(self, token: &str, path: &str) -> Self {
        self.visit(path).await;
        let field = self.client.find(Locator::Css("[name=token]")).await.unwrap();
        field.send_keys(&format!("{token}{ENTER}")).await.unwrap();
        self.sees("header", "Sign out").await;
        self
    }

    pub async fn visit(&self, path: &str) {
        self.client.goto(&format!("{}{path}", self.url)).await.unwrap();
    }

    /// Types into whatever has the focus as each key falls.
    pub async fn press(&self, keys: &str) {
        self.press_every(KEY_GAP, keys).await;
    }

    pub async fn press_every(&self, gap: Duration, keys: &str) {
        let (mut actions, mut held) = (KeyActions::new("keyboard".into()), None);
        for value in keys.chars() {
            actions = actions.then(KeyAction::Down { value });
            if ['\u{e009}', '\u{e00a}'].contains(&value) {
                held = Some(value);
                continue;
            }
            for value in [value].into_iter().chain(held.take()) {
                actions = actions.then(KeyAction::Up { value });
            }
            actions = actions.pause(gap);
        }
        self.client.perform_actions(actions).await.unwrap();
    }

    /// Waits as a reader does before an act that cannot be undone.
    pub async fn rests(&self) {
        self.holds("document.documentElement.hasAttribute('data-at-rest')").await;
    }

    pub async fn approve(&self) {
        self.rests().await;
        self.press(CONTROL_ENTER).await;
    }

    pub async fn confirm(&self) {
        self.rests().await;
        self.press(ALT_ENTER).await;
    }

    pub async fn click(&self, selector: &str) {
        let spot = self.aim_at(selector).await;
        self.click_at(spot, None).await;
    }

    /// The second click lands on whatever is in that spot by then.
    pub async fn double_click(&self, selector: &str, gap_ms: u64) {
        let spot = self.aim_at(selector).await;
        self.click_at(spot, Some(Duration::from_millis(gap_ms))).await;
    }

    async fn aim_at(&self, selector: &str) -> [f64; 2] {
        eventually(&format!("{selector} can be clicked"), async || {
            self.spot_of(selector).await?;
            self.rests().await;
            // A click soon after another in the same spot counts as its second half.
            self.holds("performance.now() - (window.lastTestClick ?? -1e9) > 1000").await;
            self.spot_of(selector).await
        })
        .await
    }

    /// The middle of the first such element that shows, once it is scrolled into view.
    pub async fn spot_of(&self, selector: &str) -> Option<[f64; 2]> {
        let middle = format!(
            "[...document.querySelectorAll({})].filter((one) => one.checkVisibility()).slice(0, 1).map((one) => {{
                 one.scrollIntoView({{ block: 'nearest' }});
                 const {{ x, y, width, height }} = one.getBoundingClientRect();
                 return [Math.round(x + width / 2), Math.round(y + height / 2)];
             }})[0]",
            json!(selector)
        );
        serde_json::from_value(self.evaluate(&middle).await).ok()
    }

    pub async fn click_at(&self, [x, y]: [f64; 2], again_after: Option<Duration>) {
        let click = |actions: MouseActions| {
            let button = MOUSE_BUTTON_LEFT;
            actions.then(PointerAction::Down { button }).then(PointerAction::Up { button })
        };
        let moved = PointerAction::MoveTo { duration: Some(Duration::ZERO), x, y };
        let mut actions = click(MouseActions::new("mouse".into()).then(moved));
        if let Some(gap) = again_after {
            actions = click(actions.pause(gap));
        }
        self.client.perform_actions(actions).await.unwrap();
        self.evaluate("window.lastTestClick = performance.now()").await;
    }

    /// Null while the page is loading.
    pub async fn evaluate(&self, expression: &str) -> Value {
        let script = format!("return document.readyState === 'complete' ? ({expression}) : null");
        self.client.execute(&script, Vec::new()).await.unwrap_or_default()
    }

    pub async fn holds(&self, condition: &str) {
        until(condition, async || self.evaluate(condition).await == true).await;
    }

    pub async fn count(&self, selector: &str) -> Value {
        self.evaluate(&format!("document.querySelectorAll({}).length", json!(selector))).await
    }

    pub async fn value_of(&self, selector: &str) -> Value {
        self.evaluate(&format!("document.querySelector({}).value", json!(selector))).await
    }

    /// Waits until an element shows the text, and gives all that it shows.
    pub async fn sees(&self, selector: &str, text: &str) -> String {
        let shown = format!("document.querySelector({})?.innerText", json!(selector));
        eventually(&format!("{selector} shows {text:?}"), async || {
            self.evaluate(&shown).await.as_str().filter(|shown| shown.contains(text)).map(str::to_owned)
        })
        .await
    }

    /// Waits until the open draft shows the text, and the page is at rest.
    pub async fn reads(&self, text: &str) {
        self.sees("[data-at-rest] article .message", text).await;
    }
}
