package io.respool.present;

import io.respool.feature.Deployment;
import io.respool.feature.Feature;
import io.respool.feature.Handlers;

/** The commands by which a client learns the layout of a deployment. */
public final class PresentFeature implements Feature {
    public PresentFeature(Deployment deployment) {}

    @Override
    public void declare(Handlers handlers) {}
}
