# The fault campaign.
