//! The methods that builders share. They are inherent, so that a caller imports no trait.

/// `when` and `with`, for any builder.
#[macro_export]
macro_rules! steps {
    () => {
        /// Goes through `step` only if the condition holds.
        pub fn when(self, holds: bool, step: impl FnOnce(Self) -> Self) -> Self {
            if holds { step(self) } else { self }
        }

        /// Goes through `step` for each item, so at most once for an `Option`.
        pub fn with<T>(
            self,
            items: impl IntoIterator<Item = T>,
            step: impl FnMut(Self, T) -> Self,
        ) -> Self {
            items.into_iter().fold(self, step)
        }
    };
}

/// Those and `change`, for a builder with a field `spec` of this type.
macro_rules! chain {
    ($spec:ty) => {
        /// For a field that has no method.
        pub fn change(mut self, change: impl FnOnce(&mut $spec)) -> Self {
            change(&mut self.spec);
            self
        }

        $crate::steps!();
    };
}

/// `label` and `annotate`, for a builder with a field `metadata`.
macro_rules! metadata {
    () => {
        pub fn label(mut self, key: &str, value: &str) -> Self {
            $crate::fields::insert(&mut self.metadata.labels, key, value);
            self
        }

        pub fn annotate(mut self, key: &str, value: &str) -> Self {
            $crate::fields::insert(&mut self.metadata.annotations, key, value);
            self
        }
    };
}

/// Lets `Component::add` take a builder that has a method `finish`.
macro_rules! into_object {
    ($($builder:ty),*) => {$(
        impl From<$builder> for hostplane_engine::Object {
            fn from(builder: $builder) -> Self {
                builder.finish().into()
            }
        }
    )*};
}
