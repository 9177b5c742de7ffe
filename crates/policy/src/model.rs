//! A sum of decision trees that says when to depart from LLVM's advice.

use std::fmt::{self, Write};
use std::path::Path;

use crate::text::{self, Error, Fault, fingerprint};
use crate::{Feature, Features, Stage};

const KIND: &str = "dwindle-model";
const VERSION: &str = "1";
const DEEPEST_TREE: usize = 32;

/// The default model has no stages, and so leaves every call to LLVM.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// The stages that it was trained for. What is right in one can be badly wrong in another.
    pub stages: Vec<Stage>,
    /// A call is inlined if the sum of its leaves is positive.
    pub trees: Vec<Tree>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Tree {
    Leaf(i32),
    /// The first branch is taken if the feature is below the limit.
    Split {
        feature: Feature,
        limit: i32,
        branches: Box<[Tree; 2]>,
    },
}

impl Tree {
    pub fn score(&self, features: &Features) -> i32 {
        match self {
            Self::Leaf(score) => *score,
            Self::Split { feature, limit, branches } => {
                branches[usize::from(features[*feature] >= *limit)].score(features)
            }
        }
    }

    /// Reads prefix notation, such as `cost<10 5 -3`.
    fn parse<'a>(words: &mut impl Iterator<Item = &'a str>, depth: usize) -> Result<Self, String> {
        let word = words.next().ok_or("the tree is cut short")?;
        let number = |text: &str| text.parse().map_err(|_| format!("`{word}` is not understood"));
        let Some((name, limit)) = word.split_once('<') else { return number(word).map(Self::Leaf) };
        if depth == DEEPEST_TREE {
            return Err(format!("the tree is deeper than the limit of {DEEPEST_TREE}"));
        }
        Ok(Self::Split {
            feature: Feature::named(name).ok_or_else(|| format!("unknown feature `{name}`"))?,
            limit: number(limit)?,
            branches: Box::new([Self::parse(words, depth + 1)?, Self::parse(words, depth + 1)?]),
        })
    }
}

impl fmt::Display for Tree {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Leaf(score) => write!(out, "{score}"),
            Self::Split { feature, limit, branches } => {
                write!(out, "{}<{limit} {} {}", feature.name(), branches[0], branches[1])
            }
        }
    }
}

impl Model {
    pub fn shipped() -> Self {
        Self::parse(include_str!("size.model")).expect("the shipped model is valid")
    }

    pub fn load(path: &Path) -> Result<Self, Error> {
        text::load(path, Self::parse)
    }

    pub fn parse(text: &str) -> Result<Self, Fault> {
        let mut model = Self::default();
        let mut checksum = None;
        for (line, words) in text::lines(text, KIND, VERSION)? {
            match words[..] {
                ["checksum", sum] => checksum = u64::from_str_radix(sum, 16).ok(),
                _ => model.add_line(&words).map_err(|why| Fault::BadLine { line, why })?,
            }
        }
        let is_whole = checksum == Some(fingerprint(model.body().as_bytes()));
        if is_whole { Ok(model) } else { Err(Fault::Damaged) }
    }

    fn add_line(&mut self, words: &[&str]) -> Result<(), String> {
        match words {
            ["stage", name] => {
                self.stages.push(Stage::named(name).ok_or(format!("unknown stage `{name}`"))?);
            }
            ["tree", words @ ..] => {
                let mut words = words.iter().copied();
                self.trees.push(Tree::parse(&mut words, 0)?);
                if let Some(word) = words.next() {
                    return Err(format!("`{word}` follows the end of the tree"));
                }
            }
            _ => return Err("expected `stage`, `tree` or `checksum`".into()),
        }
        Ok(())
    }

    /// `None` in a stage that the model was not trained for.
    pub fn decide(&self, features: &Features) -> Option<bool> {
        let scores = self.trees.iter().map(|tree| i64::from(tree.score(features)));
        self.stages.contains(&features.stage()?).then(|| scores.sum::<i64>() > 0)
    }

    fn body(&self) -> String {
        let mut body = format!("{KIND} {VERSION}\n");
        for stage in &self.stages {
            let _ = writeln!(body, "stage {}", stage.name());
        }
        for tree in &self.trees {
            let _ = writeln!(body, "tree {tree}");
        }
        body
    }
}

impl fmt::Display for Model {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let body = self.body();
        writeln!(out, "{body}checksum {:016x}", fingerprint(body.as_bytes()))
    }
}
