//! The optics in OME-XML.

use roxmltree::Node;

use super::units::plain;
use crate::frames::{Objective, nanometres};

/// The refractive index of each immersion that has one.
const IMMERSIONS: [(&str, f32); 5] =
    [("Air", 1.0), ("Water", 1.33), ("WaterDipping", 1.33), ("Glycerol", 1.47), ("Oil", 1.515)];

/// What is said of the objective and the channels of an `image`.
pub fn objective(image: Node) -> Objective {
    let named = |within, name| Node::descendants(&within).filter(move |node| node.tag_name().name() == name);
    let number =
        |node: Node, name: &str| node.attribute(name)?.trim().parse::<f32>().ok().filter(|&number| number > 0.0);

    // A microscope may list all the objectives that it has.
    let (settings, all) =
        (named(image, "ObjectiveSettings").next(), named(image.document().root(), "Objective").collect::<Vec<_>>());
    let used = match settings {
        Some(settings) => all.into_iter().find(|own| own.attribute("ID") == settings.attribute("ID")),
        None => all.first().copied().filter(|_| all.len() == 1),
    };
    let immersion =
        IMMERSIONS.into_iter().find(|(name, _)| used.and_then(|own| own.attribute("Immersion")) == Some(name));
    let wavelength = |channel: Node| {
        let unit = nanometres(&plain(channel.attribute("EmissionWavelengthUnit").unwrap_or("nm")))?;
        Some(number(channel, "EmissionWavelength")? * unit as f32)
    };
    Objective {
        na: used.and_then(|own| number(own, "LensNA")),
        index: settings.and_then(|own| number(own, "RefractiveIndex")).or(immersion.map(|(_, index)| index)),
        wavelengths: named(image, "Channel").map(wavelength).collect::<Option<_>>().unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_objective_that_was_used_is_found() {
        let text = r#"<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Instrument>
            <Objective ID="Objective:0" LensNA="0.3" Immersion="Air"/><Objective ID="Objective:1" LensNA="1.2" Immersion="Water"/>
            </Instrument><Image><ObjectiveSettings ID="Objective:1"/><Pixels><Channel EmissionWavelength="461"/>
            <Channel EmissionWavelength="0.5" EmissionWavelengthUnit="µm"/></Pixels></Image></OME>"#;
        let of = |text: &str| {
            let document = roxmltree::Document::parse(text).unwrap();
            objective(document.root_element().last_element_child().unwrap())
        };
        assert_eq!(of(text), Objective { na: Some(1.2), index: Some(1.33), wavelengths: vec![461.0, 500.0] });
        assert_eq!(of(&text.replace("ObjectiveSettings", "Other")).na, None);
    }
}
