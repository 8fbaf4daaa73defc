//! What every format that is written can do.

/// The result of a format's own library, whose errors do not name the file.
pub type Written<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// One format's way of writing values.
pub trait Encoder {
    fn write(&mut self, values: &[f32]) -> Written;

    fn finish(self: Box<Self>) -> Written {
        Ok(())
    }
}
