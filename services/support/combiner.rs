//! Lets those who wait together share one trip to a server. Nobody waits for company: a batch is whatever
//! was asked while the one before it was under way.

use std::fmt::Display;

use tokio::sync::{mpsc, oneshot};
use tracing::warn;

const MOST_AT_ONCE: usize = 2000;

pub struct Combiner<Question, Answer>(mpsc::Sender<(Question, oneshot::Sender<Answer>)>);

impl<Question: Send + 'static, Answer: Send + 'static> Combiner<Question, Answer> {
    /// `answer_all` gives one answer for each question, in their order. The task that calls it ends when the
    /// combiner is dropped, and so outlasts the last request of a shutdown.
    pub fn start<Answers, Error: Display>(
        job: &'static str,
        answer_all: impl Fn(Vec<Question>) -> Answers + Send + 'static,
    ) -> Self
    where
        Answers: Future<Output = Result<Vec<Answer>, Error>> + Send,
    {
        let (sender, mut waiting) = mpsc::channel::<(Question, oneshot::Sender<Answer>)>(MOST_AT_ONCE);
        tokio::spawn(async move {
            let mut asked = Vec::new();
            while waiting.recv_many(&mut asked, MOST_AT_ONCE).await > 0 {
                let (questions, askers): (Vec<_>, Vec<_>) =
                    asked.drain(..).filter(|(_, asker)| !asker.is_closed()).unzip();
                match answer_all(questions).await {
                    Ok(answers) => {
                        askers.into_iter().zip(answers).for_each(|(asker, answer)| _ = asker.send(answer))
                    }
                    Err(error) => warn!("cannot {job} for a batch of {}: {error}", askers.len()),
                }
            }
        });
        Self(sender)
    }

    /// Gives `None` if the batch has failed, which may be the fault of another question in it.
    pub async fn ask(&self, question: Question) -> Option<Answer> {
        let (asker, answer) = oneshot::channel();
        _ = self.0.send((question, asker)).await;
        answer.await.ok()
    }
}
