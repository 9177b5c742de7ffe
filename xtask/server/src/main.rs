//! Keeps a list of notes. It prints its address on loopback, and panics on `GET /notes/N` if there
//! is no such note.

use std::sync::{Arc, Mutex};

use axum::extract::{Path, State};
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;

#[derive(Clone, Deserialize, Serialize)]
struct Note {
    title: String,
    tags: Vec<String>,
}

type Notes = State<Arc<Mutex<Vec<Note>>>>;

async fn list(State(notes): Notes) -> Json<Vec<Note>> {
    Json(notes.lock().unwrap().clone())
}

async fn add(State(notes): Notes, Json(note): Json<Note>) {
    notes.lock().unwrap().push(note);
}

async fn show(State(notes): Notes, Path(index): Path<usize>) -> Json<Note> {
    Json(notes.lock().unwrap()[index].clone())
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let routes = Router::new()
        .route("/notes", get(list).post(add))
        .route("/notes/{index}", get(show))
        .with_state(Arc::default());
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("{}", listener.local_addr()?);
    axum::serve(listener, routes).await
}
