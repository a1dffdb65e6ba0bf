import start from "./pitlane-web.js";

start();
